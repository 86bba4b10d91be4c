"""What the inspector says about a node's constants."""

from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.model.graph import Node
from npu_workbench.model.outline import NodeOutline, TensorOutline

_BINS = 64
_LISTED = 8


@dataclass(frozen=True, eq=False)
class Distribution:
    """Of the finite values."""

    low: float
    high: float
    mean: float
    deviation: float
    zero_share: float
    counts: Array
    """A histogram from `low` to `high`."""
    channel_spread: float | None
    """The widest output channel's range over the median's. One scale suits a small spread."""


@dataclass(frozen=True)
class WeightSummary:
    tensor: TensorOutline
    values: str
    """All of them, if they are few or all alike."""
    not_finite: int
    distribution: Distribution | None


@dataclass(frozen=True)
class NodeDetails:
    node: NodeOutline
    weights: tuple[WeightSummary, ...]


def details_of(node: Node) -> NodeDetails:
    constants = node.writes if node.is_constant else node.reads
    weights = (
        _weights(TensorOutline.of(tensor), tensor.value, _channel_axis(node, tensor.name))
        for tensor in {tensor.name: tensor for tensor in constants}.values()
        if tensor.value is not None and tensor.value.dtype.kind not in "OSUc"
    )
    return NodeDetails(NodeOutline.of(node), tuple(weights))


def _channel_axis(node: Node, name: str) -> int | None:
    axes = {
        "Conv": 0,
        "ConvTranspose": 1,
        "MatMul": -1,
        "Gemm": 0 if node.argument("transB") else 1,
    }
    return axes.get(node.op) if name == node.input(1).name and node.input(1).rank > 1 else None


def _weights(tensor: TensorOutline, value: Array, channel_axis: int | None) -> WeightSummary:
    if value.size <= _LISTED:
        numbers = value.reshape(-1).tolist()
        listed = ", ".join(f"{n:.6g}" if isinstance(n, float) else str(n) for n in numbers)
        return WeightSummary(tensor, listed, 0, None)
    finite = value[np.isfinite(value)].astype(np.float64)
    if finite.size == 0:
        return WeightSummary(tensor, "", value.size, None)
    low, high = float(finite.min()), float(finite.max())
    if low == high and finite.size == value.size:
        return WeightSummary(tensor, f"all {low:.6g}", 0, None)
    bins = ((finite - low) / (high - low or 1) * _BINS).astype(np.intp).clip(max=_BINS - 1)
    distribution = Distribution(
        low,
        high,
        float(finite.mean()),
        float(finite.std()),
        float(np.mean(finite == 0)),
        np.bincount(bins, minlength=_BINS),
        _spread(value, channel_axis) if finite.size == value.size else None,
    )
    return WeightSummary(tensor, "", value.size - finite.size, distribution)


def _spread(value: Array, axis: int | None) -> float | None:
    if axis is None:
        return None
    channels = np.moveaxis(value, axis, 0).reshape(value.shape[axis], -1)
    widths = np.abs(channels.astype(np.float64)).max(axis=1)
    median = np.median(widths)
    return float(widths.max() / median) if median else None
