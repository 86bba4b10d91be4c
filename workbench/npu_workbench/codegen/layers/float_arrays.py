"""What float kernels work on: the tensors of a float op, each a row-major array."""

from collections.abc import Callable
from math import prod

import numpy as np

from npu_workbench.base.arrays import Shape
from npu_workbench.codegen.steps import CStep
from npu_workbench.codegen.syntax import C_TYPES, CType
from npu_workbench.codegen.views import Loops, Storage, row_major
from npu_workbench.model.graph import Node, Tensor


class FloatArrays:
    """The C name of each tensor. Constants become tables, and inner results take scratch space."""

    def __init__(self, step: CStep) -> None:
        self.step = step
        self._names: dict[str, str] = {}
        self._count = 0

    def name(self, tensor: Tensor, stem: str) -> str:
        self._count += 1
        self._names[tensor.name] = f"{stem}{self._count}"
        return self._names[tensor.name]

    def __getitem__(self, tensor: Tensor) -> str:
        if tensor.name not in self._names:
            name = self.name(tensor, "values")
            if tensor.is_constant:
                values = tensor.contents.astype(np.float32 if tensor.is_float else tensor.dtype)
                self._names[tensor.name] = self.step.table(name, values)
            else:
                self.step.writes(name, Storage(tensor.name, ctype_of(tensor), tensor.size))
        return self._names[tensor.name]


FloatKernel = Callable[[Node, FloatArrays], list[str]]


def ctype_of(tensor: Tensor) -> CType:
    """Every float is float32 here."""
    return C_TYPES["float32" if tensor.is_float else tensor.dtype]


def strides_of(shape: Shape, rank: int = 0) -> Shape:
    """Row-major, and repeating over a tensor of this rank."""
    own = (prod(shape[axis + 1 :]) * (size > 1) for axis, size in enumerate(shape))
    return (0,) * (rank - len(shape)) + tuple(own)


def loops_over(shape: Shape, *operands: Shape, counter: str = "i") -> Loops:
    return Loops(shape, row_major(len(shape)), operands, counter)
