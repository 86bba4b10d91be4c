"""How much each layer of a program has to do, and where it is predicted to do it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

from npu_workbench.placement.verdicts import Placement
from npu_workbench.program import ops
from npu_workbench.program.program import Program


@dataclass(frozen=True)
class PlacedNode:
    """A node of the user's file."""

    label: str
    macs: int
    placement: Placement


@dataclass(frozen=True, kw_only=True)
class Work:
    name: str = ""
    origins: tuple[int, ...] = ()
    placement: Placement
    macs: int = 0
    weights: int = 0
    outputs: int = 0
    """The number of values that it writes."""
    is_dense: bool = False
    is_conversion: bool = False
    """It quantizes an input of the model."""
    is_float: bool = False
    is_wide: bool = False
    """Its weights or values have more than 8 bits."""


def work_of(program: Program, nodes: Sequence[PlacedNode]) -> list[Work]:
    """In running order. The ops that stand for the same nodes make one layer."""
    layers: dict[tuple[int, ...], Work] = {}
    for op in program.ops:
        if isinstance(op, ops.Quantize | ops.Dequantize | ops.Reshape) or not op.origins:
            continue
        work = _of_op(op, program, nodes)
        if work.placement is not Placement.FOLDED:
            layers[op.origins] = _joined(layers[op.origins], work) if op.origins in layers else work
    return [*_conversions(program, nodes), *layers.values()]


def _conversions(program: Program, nodes: Sequence[PlacedNode]) -> Iterator[Work]:
    """On the CPU, wherever the nodes that they absorbed are placed."""
    for op in program.ops:
        if isinstance(op, ops.Quantize) and op.inputs[0] in program.inputs:
            falls_back = any(nodes[n].placement is Placement.FALLBACK for n in op.origins)
            yield Work(
                name=f"Quantize {op.inputs[0]}",
                origins=op.origins,
                placement=Placement.FALLBACK if falls_back else Placement.SOFTWARE,
                outputs=prod(program.buffers[op.outputs[0]].shape),
                is_conversion=True,
            )


def _of_op(op: ops.Op, program: Program, nodes: Sequence[PlacedNode]) -> Work:
    own = [nodes[origin] for origin in op.origins]
    results = [program.buffers[name] for name in op.outputs]
    widths = [buffer.encoding.bits for buffer in results if buffer.encoding]
    if isinstance(op, ops.Weighted):
        widths.append(op.weight_bits)
    return Work(
        name=max(own, key=lambda node: (node.macs, node.placement.severity)).label,
        origins=op.origins,
        placement=max((node.placement for node in own), key=lambda each: each.severity),
        macs=_macs(op, program, own),
        weights=op.weights.size if isinstance(op, ops.Weighted) else 0,
        outputs=sum(abs(prod(buffer.shape)) for buffer in results),
        is_dense=isinstance(op, ops.Dense),
        is_float=isinstance(op, ops.Float),
        is_wide=max(widths, default=0) > 8,
    )


def _macs(op: ops.Op, program: Program, own: Sequence[PlacedNode]) -> int:
    """From the op where it can be, since a fix may have changed the layer's size."""
    if isinstance(op, ops.Conv | ops.Dense):
        return prod(program.buffers[op.outputs[0]].shape) * prod(op.weights.shape[1:])
    return sum(node.macs for node in own) if isinstance(op, ops.ConvTranspose | ops.Float) else 0


def _joined(first: Work, second: Work) -> Work:
    return replace(
        first,
        macs=first.macs + second.macs,
        weights=first.weights + second.weights,
        outputs=first.outputs + second.outputs,
        is_dense=first.is_dense or second.is_dense,
        is_float=first.is_float or second.is_float,
        is_wide=first.is_wide or second.is_wide,
    )
