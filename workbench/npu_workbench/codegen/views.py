"""How a tensor lies in memory, and loops that visit several tensors in step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

from npu_workbench.base.arrays import Shape
from npu_workbench.codegen.syntax import C_TYPES, CType, plus
from npu_workbench.program.program import Buffer


@dataclass(frozen=True, eq=False)
class Storage:
    """Memory that one step fills. A reshape or a transpose is another view of it."""

    tensor: str
    ctype: CType
    count: int
    table: str = ""
    """The name of the constants that it is, or empty for RAM."""


@dataclass(frozen=True)
class TensorView:
    storage: Storage
    shape: Shape
    order: Shape
    """The axes, from the one that varies slowest in memory to the fastest."""

    @classmethod
    def of(cls, buffer: Buffer, order: Shape) -> "TensorView":
        storage = Storage(buffer.tensor, C_TYPES[buffer.dtype], prod(buffer.shape))
        return cls(storage, buffer.shape, order)

    @property
    def strides(self) -> Shape:
        sizes = [self.shape[axis] for axis in self.order]
        return tuple(prod(sizes[self.order.index(axis) + 1 :]) for axis in range(len(sizes)))

    def has_order(self, order: Shape) -> bool:
        """It makes no difference where an axis of size 1 stands."""
        mine, wanted = ([a for a in each if self.shape[a] > 1] for each in (self.order, order))
        return mine == wanted

    def transposed(self, axes: Shape) -> "TensorView":
        shape = tuple(self.shape[axis] for axis in axes)
        return replace(self, shape=shape, order=tuple(map(axes.index, self.order)))

    def broadcast(self, rank: int) -> Shape:
        """Strides that repeat this tensor over a larger one."""
        own = (s if size > 1 else 0 for s, size in zip(self.strides, self.shape, strict=True))
        return (0,) * (rank - len(self.shape)) + tuple(own)


def row_major(rank: int) -> Shape:
    return tuple(range(rank))


def channels_last(rank: int) -> Shape:
    return (0, *range(2, rank), 1)


def strides_along(axis: int, count: int, rank: int) -> Shape:
    """For a table with an entry for each position along an axis, or one for all."""
    return tuple(int(count > 1 and each == axis % rank) for each in range(rank))


class Loops:
    """A nest over a shape. Neighbouring axes share a loop where every operand allows it."""

    def __init__(
        self, shape: Shape, order: Shape, operands: Sequence[Shape], counter: str = "i"
    ) -> None:
        self._counter = counter
        self._sizes: dict[int, int] = {}
        """For each loop, its innermost axis and its count."""
        outer = None
        for axis in (axis for axis in order if shape[axis] > 1):
            size = shape[axis]
            if outer is not None and all(each[outer] == each[axis] * size for each in operands):
                size *= self._sizes.pop(outer)
            self._sizes[axis], outer = size, axis

    def index(self, strides: Shape, start: int = 0) -> str:
        terms = [
            name if strides[axis] == 1 else f"{strides[axis]} * {name}"
            for name, axis in zip(self._names, self._sizes, strict=True)
            if strides[axis]
        ]
        return plus(" + ".join(terms), start) if terms else str(start)

    def around(self, *statements: str) -> list[str]:
        lines = list(statements)
        for name, size in reversed(list(zip(self._names, self._sizes.values(), strict=True))):
            lines = repeated(name, size, *lines)
        return lines

    @property
    def _names(self) -> list[str]:
        return [f"{self._counter}{depth}" for depth in range(len(self._sizes))]


def repeated(counter: str, count: int, *statements: str) -> list[str]:
    head = f"for (int32_t {counter} = 0; {counter} < {count}; ++{counter}) {{"
    return [head, *(f"    {line}" for line in statements), "}"]
