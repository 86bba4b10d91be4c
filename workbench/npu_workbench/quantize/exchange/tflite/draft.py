"""A TFLite model under construction, which knows where each of a program's buffers lies.

A program convolves channels first and TFLite channels last. So a buffer may be stored with its
axes in any order, a Transpose only changes that order's record, and values are moved only when an
operator cannot read them where they are.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from npu_workbench.base.arrays import Array, Shape
from npu_workbench.model.onnx.names import FreshNames
from npu_workbench.model.tflite.records import Operator, Scales, TfliteModel, TfliteTensor
from npu_workbench.program.ops import BaseOp, Encoding
from npu_workbench.program.program import Buffer, Program
from npu_workbench.quantize.lower.scales import as_signed

Layout = tuple[int | None, ...]
"""For each axis in the file, the buffer's axis. None is an added one, of size 1."""

_INT8_VERSIONS = {
    **dict.fromkeys(("RESHAPE", "QUANTIZE", "HARD_SWISH", "ELU", "PRELU"), 1),
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "ARG_MAX"), 3),
    "FULLY_CONNECTED": 12,
}
"""The others took int8 in version 2. A runtime that is too old then refuses the file."""
_MOST_TRANSPOSED = 5
"""Axes. LiteRT's microcontroller runtime takes no more."""


class NoForm(Exception):
    """TFLite has no int8 form for an op. The text says why, or is empty if it has none at all."""


def in_order(rank: int) -> Layout:
    return tuple(range(rank))


def channels_last(rank: int) -> Layout:
    """A line of values is a picture one row high."""
    if rank == 3:
        return (0, None, 2, 1)
    return (0, *range(2, rank), 1) if rank > 3 else in_order(rank)


def arranged(values: Sequence[int], layout: Layout, added: int = 1) -> Shape:
    """What is listed for each of a buffer's axes, for each of the file's."""
    return tuple(added if axis is None else values[axis] for axis in layout)


def int8_grid(encoding: Encoding) -> Encoding:
    """As a file states it: the scale in float32, and unsigned values 128 lower."""
    if encoding.bits > 8:
        raise NoForm(f"it has {encoding.bits}-bit values")
    scale = float(np.float32(encoding.scale))
    return as_signed(Encoding(scale, encoding.zero_point, 8, encoding.signed))


def grid_of(tensor: TfliteTensor) -> Encoding:
    if tensor.scales is None:
        raise NoForm(f"it reads {tensor.dtype} values")
    scale, zero_point = tensor.scales.scale.item(), tensor.scales.zero_point.item()
    return Encoding(scale, zero_point, 8, signed=tensor.dtype == "int8")


@dataclass(frozen=True)
class _Place:
    tensor: TfliteTensor
    """It has the values in the layout's sequence, with any shape."""
    layout: Layout


class Draft:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.operators: list[Operator] = []
        self._tensors: dict[str, TfliteTensor] = {}
        self._fresh = FreshNames([*program.inputs, *program.outputs])
        self._places: dict[str, _Place] = {}
        self._copies: dict[tuple[str, Layout], TfliteTensor] = {}

    def begin(self, op: BaseOp) -> None:
        """What is added from now on stands for this op's nodes, and is named after its result."""
        self._origins, self._stem = op.origins, self.program.buffers[op.outputs[0]].tensor

    def shape(self, buffer: str) -> Shape:
        return self.program.buffers[buffer].shape

    def grid(self, buffer: str) -> Encoding:
        return int8_grid(self.program.encoding(buffer))

    def add_input(self, port: Buffer, grid: Encoding | None) -> None:
        self.hold(port.name, self._declare(port.name, port.shape, grid or port.dtype))

    def hold(self, buffer: str, tensor: TfliteTensor, layout: Layout | None = None) -> None:
        rank = len(self.shape(buffer))
        self._places[buffer] = _Place(tensor, in_order(rank) if layout is None else layout)

    def held(self, buffer: str) -> tuple[TfliteTensor, Layout]:
        """As it lies, which suits an operator that treats all values alike."""
        return self._places[buffer].tensor, self._places[buffer].layout

    def handy_layout(self, buffer: str) -> Layout:
        """One that costs no moving. Axes of size 1 leave a choice, and convolutions get theirs."""
        (tensor, layout), shape = self.held(buffer), self.shape(buffer)
        usual = (channels_last(len(shape)), in_order(len(shape)))
        if tensor.shape == arranged(shape, layout):
            return layout
        return next((each for each in usual if _is_same(shape, each, layout)), layout)

    def laid_out(self, buffer: str, layout: Layout, shape: Shape | None = None) -> TfliteTensor:
        wanted = arranged(self.shape(buffer), layout) if shape is None else shape
        return self.reshaped(self.in_sequence(buffer, layout), wanted)

    def in_sequence(self, buffer: str, layout: Layout) -> TfliteTensor:
        """With the values in the layout's sequence, and any shape."""
        (tensor, held), shape = self.held(buffer), self.shape(buffer)
        if _is_same(shape, held, layout):
            return tensor
        if tensor.data is not None:
            source, result = _long_axes(shape, held), _long_axes(shape, layout)
            values = tensor.data.reshape(arranged(shape, source))
            return self.constant(
                "values", values.transpose(*map(source.index, result)), tensor.scales
            )
        if (buffer, layout) not in self._copies:
            source, result = held, layout
            if set(held) != set(layout) or len(held) > _MOST_TRANSPOSED:
                source, result = _long_axes(shape, held), _long_axes(shape, layout)
            self._copies[buffer, layout] = self.moved(
                "TRANSPOSE",
                [self.reshaped(tensor, arranged(shape, source)), list(map(source.index, result))],
                arranged(shape, result),
            )
        return self._copies[buffer, layout]

    def reshaped(self, tensor: TfliteTensor, shape: Shape) -> TfliteTensor:
        if tensor.shape == shape:
            return tensor
        if tensor.data is not None:
            return self.constant("values", tensor.data.reshape(shape), tensor.scales)
        return self.moved("RESHAPE", [tensor, shape], shape)

    def requantized(self, tensor: TfliteTensor, grid: Encoding) -> TfliteTensor:
        if grid_of(tensor) == grid:
            return tensor
        if tensor.scales and tensor.data is not None:
            return self.quantized_constant(tensor.scales.real(tensor.data), grid)
        return self.add("QUANTIZE", [tensor], tensor.shape, grid)

    def constant(self, role: str, values: ArrayLike, scales: Scales | None = None) -> TfliteTensor:
        data, name = np.asarray(values), self._fresh(f"{self._stem}/{role}")
        self._tensors[name] = TfliteTensor(name, data.dtype.name, data.shape, scales, data)
        return self._tensors[name]

    def quantized_constant(self, real: Array, grid: Encoding) -> TfliteTensor:
        return self.constant("values", grid.nearest(real), _scales_of(grid))

    def moved(
        self, kind: str, inputs: Sequence[Any], shape: Shape, table: str = "", **options: Any
    ) -> TfliteTensor:
        """The result of an operator that keeps the type and the scale of its first input."""
        source = inputs[0]
        form = grid_of(source) if source.scales else source.dtype
        return self.add(kind, inputs, shape, form, table, **options)

    def add(
        self,
        kind: str,
        inputs: Sequence[Any],
        shape: Shape,
        form: Encoding | str,
        table: str = "",
        **options: Any,
    ) -> TfliteTensor:
        """An operator's result, on a grid or of a plain type. Numbers as inputs become int32."""
        tensors = (
            each
            if isinstance(each, TfliteTensor)
            else self.constant("sizes", np.array(each, np.int32))
            for each in inputs
        )
        names, result = tuple(tensor.name for tensor in tensors), self.result(shape, form, kind)
        version = _INT8_VERSIONS.get(kind, 2)
        self.operators.append(
            Operator(kind, names, (result.name,), self._origins, table, options, version)
        )
        return result

    def take_back(self) -> TfliteTensor:
        """Remove the last operator, and give its input."""
        return self._tensors[self.operators.pop().inputs[0]]

    def result(self, shape: Shape, form: Encoding | str, kind: str) -> TfliteTensor:
        is_aside = kind in ("RESHAPE", "TRANSPOSE", "PAD", "PADV2") or self._stem in self._tensors
        name = self._fresh(f"{self._stem}/{kind.lower()}" if is_aside else self._stem)
        return self._declare(name, shape, form)

    def finish(self, outputs: Mapping[str, TfliteTensor]) -> TfliteModel:
        """Each output gets its port's name, which was kept free."""
        names = {tensor.name: port for port, tensor in outputs.items()}
        model = TfliteModel(self._tensors, tuple(self.operators), self.program.inputs, tuple(names))
        return model.renamed(names)

    def _declare(self, name: str, shape: Shape, form: Encoding | str) -> TfliteTensor:
        if isinstance(form, str):
            self._tensors[name] = TfliteTensor(name, form, shape)
        else:
            self._tensors[name] = TfliteTensor(name, form.dtype, shape, _scales_of(form))
        return self._tensors[name]


def _scales_of(grid: Encoding) -> Scales:
    return Scales(np.array([grid.scale], np.float32), np.array([grid.zero_point]))


def _long_axes(shape: Shape, layout: Layout) -> Layout:
    return tuple(axis for axis in layout if axis is not None and shape[axis] != 1)


def _is_same(shape: Shape, one: Layout, other: Layout) -> bool:
    return _long_axes(shape, one) == _long_axes(shape, other)
