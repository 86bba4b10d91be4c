"""TFLite's operators that only move values, as ONNX nodes."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from npu_workbench.base.arrays import Shape
from npu_workbench.model.graph import Tensor
from npu_workbench.model.onnx.protos import element_type
from npu_workbench.model.tflite.translation import (
    Order,
    Translation,
    Untranslatable,
    arranged,
    as_in_file,
    channels_first,
)

_SYMMETRIC = 1
"""The mode of a mirror pad that repeats the edge."""


def _give_reshaped(at: Translation, sizes: Sequence[int]) -> None:
    """Keras reshapes around each 1-D layer. What spares the channels needs no transposing."""
    old = at.input(0).shape
    shape = np.broadcast_to(False, old).reshape(sizes).shape
    spares_channels = min(len(old), len(shape)) > 2 and (old[0], old[-1]) == (shape[0], shape[-1])
    if spares_channels and at.order() == channels_first(len(old)):
        order = channels_first(len(shape))
        at.give(at.reshaped(at.real(0, at.order()), arranged(shape, order)), order)
    else:
        at.give(at.reshaped(at.in_sequence(0), shape))


def _reshape(at: Translation) -> None:
    has_shape = at.has(1) and at.input(1).rank == 1
    _give_reshaped(at, at.integers(1) if has_shape else at.option("new_shape", ()))


def _squeeze(at: Translation) -> None:
    shape = at.input(0).shape
    axes = {range(len(shape))[axis] for axis in at.option("squeeze_dims", ()) or ()}
    kept = (size for axis, size in enumerate(shape) if (axis not in axes if axes else size != 1))
    _give_reshaped(at, tuple(kept))


def _expand_dims(at: Translation) -> None:
    like = np.broadcast_to(False, at.input(0).shape)
    _give_reshaped(at, np.expand_dims(like, at.integers(1)[0]).shape)


def _transpose(at: Translation) -> None:
    """A model from PyTorch transposes around its convolutions, which ours do not need."""
    rank = at.input(0).rank
    steps = tuple(range(rank)[axis] for axis in at.integers(1))
    if sorted(steps) != list(range(rank)):
        raise ValueError("its order is not one of its input's axes.")
    free = tuple(map(steps.index, at.order()))
    x = at.real(0, at.order())
    if free in (as_in_file(rank), channels_first(rank)):
        at.give(x, free)
    else:
        at.give(at.node("Transpose", x, perm=tuple(map(at.order().index, steps))))


def _concatenation(at: Translation) -> None:
    positions = range(len(at.operator.inputs))
    order = at.order(next((each for each in positions if not at.input(each).is_constant), 0))
    parts = [at.real(position, order) for position in positions]
    axis = order.index(range(len(order))[at.option("axis")])
    at.give(at.activated(at.node("Concat", *parts, axis=axis)), order)


def _pack(at: Translation) -> None:
    axis = at.option("axis")
    shape = np.expand_dims(np.broadcast_to(False, at.input(0).shape), axis).shape
    parts = [at.reshaped(at.real(position), shape) for position in range(len(at.operator.inputs))]
    at.give(at.node("Concat", *parts, axis=axis))


def _parts(
    at: Translation, position: int, order: Order, axis: int, sizes: Shape
) -> Sequence[Tensor]:
    x, ours = at.real(position, order), order.index(range(len(order))[axis])
    return at.node_with(len(at.operator.outputs), "Split", x, at.constant(sizes), axis=ours)


def _unpack(at: Translation) -> None:
    shape, axis = at.input(0).shape, at.option("axis")
    parts = _parts(at, 0, as_in_file(len(shape)), axis, (1,) * len(at.operator.outputs))
    for position, part in enumerate(parts):
        at.give(at.reshaped(part, np.delete(shape, axis).tolist()), position=position)


def _split(at: Translation) -> None:
    (axis,), count, order = at.integers(0), len(at.operator.outputs), at.order(1)
    sizes = (at.input(1).shape[axis] // count,) * count
    for position, part in enumerate(_parts(at, 1, order, axis, sizes)):
        at.give(part, order, position)


def _split_by_sizes(at: Translation) -> None:
    stated, (axis,), order = at.integers(1), at.integers(2), at.order()
    rest = at.input(0).shape[axis] - sum(size for size in stated if size >= 0)
    sizes = tuple(rest if size < 0 else size for size in stated)
    for position, part in enumerate(_parts(at, 0, order, axis, sizes)):
        at.give(part, order, position)


def _sliced(at: Translation, x: Tensor, picks: Sequence[range]) -> Tensor:
    axes = [axis for axis, size in enumerate(x.shape) if picks[axis] != range(size)]
    if not axes:
        return x
    # ONNX would count an end of -1 from the back.
    bounds = [
        (pick.start, pick.stop if pick.stop >= 0 else -x.shape[axis] - 1, axis, pick.step)
        for axis, pick in enumerate(picks)
        if axis in axes
    ]
    return at.node("Slice", x, *map(at.constant, zip(*bounds, strict=True)))


def _give_slice(at: Translation, picks: Sequence[range]) -> None:
    order = at.order()
    at.give(_sliced(at, at.real(0, order), arranged(picks, order)), order)


def _slice(at: Translation) -> None:
    axes = zip(at.input(0).shape, at.integers(1), at.integers(2), strict=True)
    _give_slice(at, [range(first, size if n < 0 else first + n) for size, first, n in axes])


def _reverse(at: Translation) -> None:
    picks = [range(size) for size in at.input(0).shape]
    for axis in at.integers(1):
        picks[axis] = picks[axis][::-1]
    _give_slice(at, picks)


def _strided_slice(at: Translation) -> None:
    """It is NumPy's indexing, with a mask for each kind of entry."""

    def entry(axis: int, begin: int, end: int, step: int) -> Any:
        def is_in(mask: str) -> bool:
            return bool(at.option(f"{mask}_mask") >> axis & 1)

        if is_in("ellipsis") or is_in("new_axis"):
            return ... if is_in("ellipsis") else None
        if is_in("shrink_axis"):
            return 0 if is_in("begin") else begin
        end += begin if at.option("offset") else 0
        return slice(None if is_in("begin") else begin, None if is_in("end") else end, step)

    source, numbers = at.input(0).shape, zip(*map(at.integers, (1, 2, 3)), strict=True)
    index = [entry(axis, *each) for axis, each in enumerate(numbers)]
    shape = np.broadcast_to(False, source)[tuple(index)].shape
    slices = [each for each in index if each is not None]
    gap = slices.index(...) if ... in slices else len(slices)
    slices[gap : gap + 1] = [slice(None)] * (len(source) - len(slices) + (... in slices))
    picks = [_picked(size, each) for size, each in zip(source, slices, strict=True)]
    if shape == tuple(map(len, picks)):
        _give_slice(at, picks)
    else:
        at.give(at.reshaped(_sliced(at, at.real(0), picks), shape))


def _picked(size: int, entry: slice | int) -> range:
    return range(size)[entry] if isinstance(entry, slice) else range(entry % size, entry % size + 1)


def _pads(at: Translation) -> Tensor:
    pairs = np.reshape(at.integers(1), (at.input(0).rank, 2))
    return at.constant(pairs[list(at.order())].T.ravel())


def _pad(at: Translation) -> None:
    value = [at.reshaped(at.real(2), ())] if at.has(2) else []
    at.give(at.node("Pad", at.real(0, at.order()), _pads(at), *value), at.order())


def _mirror_pad(at: Translation) -> None:
    x, pads = at.real(0, at.order()), _pads(at)
    if at.option("mode") != _SYMMETRIC:
        at.give(at.node("Pad", x, pads, mode="reflect"), at.order())
        return
    for axis, ends in enumerate(pads.contents.reshape(2, -1).T):
        if ends.max() > x.shape[axis]:
            raise ValueError("it mirrors more than there is.")
        if ends.any():
            indices = np.pad(np.arange(x.shape[axis]), ends, "symmetric")
            x = at.node("Gather", x, at.constant(indices), axis=axis)
    at.give(x, at.order())


def _tile(at: Translation) -> None:
    repeats = at.constant(arranged(at.integers(1), at.order()))
    at.give(at.node("Tile", at.real(0, at.order()), repeats), at.order())


def _gather(at: Translation) -> None:
    if at.option("batch_dims"):
        raise Untranslatable("it has batch dimensions")
    at.give(at.node("Gather", at.real(0), at.stored(1), axis=at.option("axis")))


def _gather_nd(at: Translation) -> None:
    indices = at.node("Cast", at.stored(1), to=element_type("int64"))
    at.give(at.node("GatherND", at.real(0), indices))


def _blocks(op_type: str, at: Translation) -> None:
    order = channels_first(4)
    at.give(at.node(op_type, at.real(0, order), blocksize=at.option("block_size")), order)


def _space_to_batch(at: Translation) -> None:
    blocks, x = at.integers(1), at.real(0)
    count, pads = len(blocks), np.zeros((x.rank, 2), np.int64)
    pads[1 : count + 1] = np.reshape(at.integers(2), (count, 2))
    x = at.node("Pad", x, at.constant(pads.T.ravel()))
    batch, rest = x.shape[0], x.shape[count + 1 :]
    plane = [size // block for size, block in zip(x.shape[1:], blocks, strict=False)]
    split = [size for pair in zip(plane, blocks, strict=True) for size in pair]
    x = at.reshaped(x, (batch, *split, prod(rest)))
    order = (*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2))
    at.give(at.reshaped(at.node("Transpose", x, perm=order), (batch * prod(blocks), *plane, *rest)))


def _batch_to_space(at: Translation) -> None:
    blocks, x = at.integers(1), at.real(0)
    count, batch = len(blocks), x.shape[0] // prod(blocks)
    plane, rest = x.shape[1 : count + 1], x.shape[count + 1 :]
    x = at.reshaped(x, (*blocks, batch, *plane, prod(rest)))
    pairs = (axis for block in range(count) for axis in (count + 1 + block, block))
    x = at.node("Transpose", x, perm=(count, *pairs, 2 * count + 1))
    x = at.reshaped(x, (batch, *np.multiply(plane, blocks).tolist(), *rest))
    picks = [range(size) for size in x.shape]
    for axis, (before, after) in enumerate(np.reshape(at.integers(2), (count, 2)).tolist(), 1):
        picks[axis] = range(before, x.shape[axis] - after)
    at.give(_sliced(at, x, picks))


def _broadcast(source: int, shape: int, at: Translation) -> None:
    at.give(at.node("Expand", at.real(source), at.constant(at.integers(shape))))


def _zeros_like(at: Translation) -> None:
    zero, shape = at.constant(0, at.real(0, at.order()).dtype), at.constant(at.input(0).shape)
    at.give(at.node("Expand", zero, shape))


MOVEMENT: dict[str, Callable[[Translation], None]] = {
    "RESHAPE": _reshape,
    "SQUEEZE": _squeeze,
    "EXPAND_DIMS": _expand_dims,
    "TRANSPOSE": _transpose,
    "CONCATENATION": _concatenation,
    "PACK": _pack,
    "UNPACK": _unpack,
    "SPLIT": _split,
    "SPLIT_V": _split_by_sizes,
    "SLICE": _slice,
    "STRIDED_SLICE": _strided_slice,
    "REVERSE_V2": _reverse,
    "PAD": _pad,
    "PADV2": _pad,
    "MIRROR_PAD": _mirror_pad,
    "TILE": _tile,
    "GATHER": _gather,
    "GATHER_ND": _gather_nd,
    "EMBEDDING_LOOKUP": lambda at: at.give(at.node("Gather", at.real(1), at.stored(0))),
    "DEPTH_TO_SPACE": partial(_blocks, "DepthToSpace"),
    "SPACE_TO_DEPTH": partial(_blocks, "SpaceToDepth"),
    "SPACE_TO_BATCH_ND": _space_to_batch,
    "BATCH_TO_SPACE_ND": _batch_to_space,
    "BROADCAST_TO": partial(_broadcast, 0, 1),
    "FILL": partial(_broadcast, 1, 0),
    "ZEROS_LIKE": _zeros_like,
    "RANGE": lambda at: at.give(at.node("Range", *map(at.real, range(3)))),
    "SHAPE": lambda at: at.give(at.constant(at.input(0).shape, at.result.dtype)),
}
