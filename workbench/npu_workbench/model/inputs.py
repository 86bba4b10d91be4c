"""Give every input of a model a fixed shape."""

from collections.abc import Mapping
from dataclasses import dataclass

from npu_workbench.base.arrays import Shape, shape_text
from npu_workbench.base.errors import InputError, unknown_name

Dimensions = tuple[int | str, ...]
"""A size, or the name of a symbolic one ("?" when it has no name)."""


@dataclass(frozen=True)
class InputShapes:
    fixed: Mapping[str, Shape]
    notices: tuple[str, ...]


class ShapesNeeded(InputError):
    """Some inputs have sizes that only the user can choose."""

    def __init__(self, inputs: Mapping[str, Dimensions | None]) -> None:
        super().__init__(inputs)
        self.inputs = inputs

    def __str__(self) -> str:
        return " ".join(
            f"Input '{name}' has "
            + ("no shape" if sizes is None else f"the symbolic shape {_spelled(sizes, '×')}")
            + f"; fix it with --shape {name}={_spelled(sizes or ('1', '…'), ',')} in numbers."
            for name, sizes in self.inputs.items()
        )


def fix_input_shapes(
    declared: Mapping[str, Dimensions | None], chosen: Mapping[str, Shape], window: int = 0
) -> InputShapes:
    """A symbol that the user fixed for one input is fixed for all; an open batch becomes 1.

    A `window` is the length of a signal, for a model that leaves that open.
    """
    streamed = _streaming_shapes(declared, window) if window else {}
    streamed = {name: shape for name, shape in streamed.items() if name not in chosen}
    notices = [f"Input '{name}' is taken as {shape_text(s)}." for name, s in streamed.items()]
    chosen = {**streamed, **chosen}
    symbols = _symbols_fixed_by(chosen, declared)
    for name, sizes in declared.items():
        batch = sizes[0] if sizes else 1
        if isinstance(batch, str) and batch not in symbols and name not in chosen:
            notices.append(f"Input '{name}' has a symbolic first dimension; using 1.")
            if batch != "?":
                symbols[batch] = 1

    fixed = dict(chosen)
    still_open: dict[str, Dimensions | None] = {}
    for name, sizes in declared.items():
        if name in chosen:
            continue
        if sizes is None:
            still_open[name] = None
            continue
        filled = tuple(
            symbols.get(size, size if axis else 1) if isinstance(size, str) else size
            for axis, size in enumerate(sizes)
        )
        fixed[name] = tuple(size for size in filled if isinstance(size, int))
        if fixed[name] != filled:
            still_open[name] = filled
    if still_open:
        raise ShapesNeeded(still_open)
    return InputShapes(fixed, tuple(notices))


def _streaming_shapes(declared: Mapping[str, Dimensions | None], window: int) -> dict[str, Shape]:
    """The first input takes the window. Recurrent state is layers × batch × width."""
    shapes = {}
    for position, (name, sizes) in enumerate(declared.items()):
        open_axes = [axis for axis, size in enumerate(sizes or ()) if isinstance(size, str)]
        is_signal = position == 0 and len(set(open_axes) - {0}) == 1
        is_state = position > 0 and open_axes == [1] and len(sizes or ()) == 3
        if sizes and (is_signal or is_state):
            shapes[name] = tuple(
                size if isinstance(size, int) else window if is_signal and axis else 1
                for axis, size in enumerate(sizes)
            )
    return shapes


def _symbols_fixed_by(
    chosen: Mapping[str, Shape], declared: Mapping[str, Dimensions | None]
) -> dict[str, int]:
    symbols: dict[str, int] = {}
    for name, shape in chosen.items():
        if name not in declared:
            raise unknown_name("input", name, declared)
        if (sizes := declared[name]) is None:
            continue
        pairs = list(zip(sizes, shape, strict=False))
        if len(sizes) != len(shape) or any(isinstance(a, int) and a != b for a, b in pairs):
            raise InputError(
                f"Input '{name}' is {_spelled(sizes, '×')} in the model, "
                f"so it cannot be {shape_text(shape)}."
            )
        symbols |= {a: b for a, b in pairs if isinstance(a, str) and a != "?"}
    return symbols


def _spelled(sizes: Dimensions, separator: str) -> str:
    return separator.join(map(str, sizes))
