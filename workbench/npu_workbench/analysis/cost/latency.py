"""Latency by layer, from a linear model of a device. See docs/reference/compiling.md."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

from msgspec import Struct

from npu_workbench.base.wording import count_text
from npu_workbench.placement.verdicts import Placement
from npu_workbench.program import ops
from npu_workbench.program.program import Buffer, Program
from npu_workbench.program.work import multiply_accumulates, weight_count

_NO_LAYER = ops.Quantize | ops.Dequantize | ops.Reshape | ops.Constant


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
    is_crossing: bool = False
    """It takes a tensor from the accelerator to a layer that falls back, or the other way."""
    is_float: bool = False
    is_wide: bool = False
    """Its weights or values have more than 8 bits."""


def work_of(program: Program, nodes: Sequence[PlacedNode]) -> list[Work]:
    """In running order. The ops that stand for the same nodes make one layer."""
    layers: dict[object, Work] = {}
    makers: dict[str, tuple[str, Placement]] = {}
    """For each buffer: the one that it was copied or converted from, and where that was made."""
    for op in program.ops:
        sources = [makers[name] for name in op.inputs if name in makers]
        is_layer = op.origins and not isinstance(op, _NO_LAYER)
        work = _of_op(op, program, nodes) if is_layer else None
        if work is None or work.placement is Placement.FOLDED:
            makers |= {name: source for name in op.outputs for source in sources[:1]}
            continue
        for name, placement in sources:
            if {placement, work.placement} == {Placement.ACCELERATOR, Placement.FALLBACK}:
                layers.setdefault(name, _crossing(program.buffers[name], work.placement))
        layers[op.origins] = _joined(layers[op.origins], work) if op.origins in layers else work
        makers |= {name: (name, work.placement) for name in op.outputs}
    return [*_conversions(program, nodes), *layers.values()]


def _crossing(buffer: Buffer, destination: Placement) -> Work:
    way = "From" if destination is Placement.FALLBACK else "To"
    name, values = f"{way} the accelerator: {buffer.tensor}", abs(prod(buffer.shape))
    return Work(name=name, placement=Placement.FALLBACK, outputs=values, is_crossing=True)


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
        weights=weight_count(op),
        outputs=_values(op, program),
        is_dense=isinstance(op, ops.Dense),
        is_float=isinstance(op, ops.Float),
        is_wide=max(widths, default=0) > 8,
    )


def _macs(op: ops.Op, program: Program, own: Sequence[PlacedNode]) -> int:
    """From the op where it can be, since a fix may have changed the layer's size."""
    if isinstance(op, ops.Float):
        return sum(node.macs for node in own)
    return multiply_accumulates(op, program)


def _values(op: ops.Op, program: Program) -> int:
    """A float op may be a pool or a reduction, whose time goes into what it reads."""
    written, read = (
        [abs(prod(program.buffers[name].shape)) for name in names]
        for names in (op.outputs, op.inputs)
    )
    return max([sum(written), *read]) if isinstance(op, ops.Float) else sum(written)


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


@dataclass(frozen=True, kw_only=True)
class Rates:
    """Cycles for each of these."""

    start: float = 0.0
    """Paid once in an inference, by the first layer that runs on the accelerator."""
    layer: float = 0.0
    mac: float = 0.0
    weight: float = 0.0
    output: float = 0.0

    def cycles(self, work: Work) -> float:
        return (
            self.layer
            + self.mac * work.macs
            + self.weight * work.weights
            + self.output * work.outputs
        )


class Error(Struct, frozen=True):
    """How far the estimate missed the published networks, each while left out of the fit."""

    median: float
    """Relative to the published time."""
    worst_factor: float

    def __str__(self) -> str:
        return f"median error {100 * self.median:.0f} %, at worst a factor of {self.worst_factor:g}"


@dataclass(frozen=True, kw_only=True)
class Timing:
    """What published timings say about a device. Rates that they do not give are None."""

    clock: float
    """In hertz."""
    accelerator: Rates
    wide: Rates | None = None
    """For 16-bit layers on the accelerator."""
    cpu: Rates | None = None
    """For integer layers."""
    float_cpu: Rates | None = None
    """Where whatever leaves the accelerator runs in float."""
    crossing: Rates | None = None
    library: Rates | None = None
    """For dense layers in the vendor's tuned CPU library, where that beats `cpu`."""
    conversion: Rates | None = None
    """For quantizing a float input. Without rates, that is no part of the estimate."""
    features: Rates | None = None
    """For a signal's features in the generated C: `mac` a product, `output` a call of libm."""
    error: Error
    fitted_macs: tuple[int, int]
    """The smallest and the largest of the published networks."""
    subject: str
    """Whose code was timed."""
    wide_basis: str = ""
    float_cpu_basis: str = ""
    """What these rates rest on, which is other than `subject`, and how far they are off."""

    def covers(self, macs: int) -> bool:
        return self.fitted_macs[0] <= macs <= self.fitted_macs[1]


class LayerLatency(Struct, frozen=True):
    name: str
    origins: tuple[int, ...]
    placement: Placement
    seconds: float | None
    """Where it is placed. None without a basis."""
    cpu_seconds: float | None
    """If there were no accelerator."""
    is_wide: bool = False


class Latency(Struct, frozen=True):
    layers: tuple[LayerLatency, ...]
    error: Error | str
    """Or, where the figures are a vendor compiler's own, a phrase that says whose."""
    is_extrapolated: bool
    """The model is smaller or larger than any in the fit, so `error` may not hold."""
    notes: tuple[str, ...]
    is_refitted: bool = False
    """To timings from the user's own board, which `error` knows nothing of."""

    @property
    def seconds(self) -> float:
        """A lower bound, if any layer has no estimate."""
        return sum(layer.seconds or 0.0 for layer in self.layers)

    @property
    def accelerator_seconds(self) -> float:
        return sum(each.seconds or 0.0 for each in self.layers if _is_accelerated(each))

    @property
    def cpu_seconds(self) -> float | None:
        """Of the layers that have an estimate, if there were no accelerator."""
        times = [layer.cpu_seconds for layer in self.layers if layer.seconds is not None]
        return None if None in times else sum(filter(None, times))

    @property
    def untimed(self) -> int:
        return sum(layer.seconds is None for layer in self.layers)

    @property
    def slowest(self) -> LayerLatency:
        return max(self.layers, key=lambda layer: layer.seconds or 0.0)

    @property
    def text(self) -> str:
        return f"{'≥ ' if self.untimed else ''}{latency_text(self.seconds)}"


def _is_accelerated(layer: LayerLatency) -> bool:
    return layer.placement is Placement.ACCELERATOR


def latency_text(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if seconds < 999.5e-6:
        return f"{1e6 * seconds:.3g} µs"
    return f"{1e3 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:,.1f} s"


def estimate_latency(works: Sequence[Work], timing: Timing) -> Latency | None:
    """None if no layer has a basis."""
    works = [work for work in works if timing.conversion or not work.is_conversion]
    works = [work for work in works if timing.crossing or not work.is_crossing]
    layers, start = [], timing.accelerator.start
    for work in works:
        seconds = _seconds(work, _rates(work, timing), timing)
        if seconds is not None and work.placement is Placement.ACCELERATOR:
            seconds, start = seconds + start / timing.clock, 0.0
        on_cpu = _seconds(work, _cpu_rates(work, timing), timing)
        layers.append(
            LayerLatency(work.name, work.origins, work.placement, seconds, on_cpu, work.is_wide)
        )
    if all(w.is_conversion or one.seconds is None for w, one in zip(works, layers, strict=True)):
        return None
    macs = sum(work.macs for work in works)
    notes = tuple(_notes(macs, layers, timing))
    return Latency(tuple(layers), timing.error, not timing.covers(macs), notes)


def _rates(work: Work, timing: Timing) -> Rates | None:
    if work.is_crossing:
        return timing.crossing
    if work.placement is Placement.BLOCKED:
        return None
    if work.placement is Placement.ACCELERATOR:
        return timing.wide if work.is_wide else timing.accelerator
    if work.placement is Placement.SOFTWARE and work.is_dense and timing.library:
        return timing.library
    return _cpu_rates(work, timing)


def _cpu_rates(work: Work, timing: Timing) -> Rates | None:
    if work.is_conversion:
        return timing.conversion
    if work.is_crossing:
        return Rates()
    return timing.float_cpu or (None if work.is_float or work.is_wide else timing.cpu)


def _seconds(work: Work, rates: Rates | None, timing: Timing) -> float | None:
    return rates.cycles(work) / timing.clock if rates else None


def _notes(macs: int, layers: Sequence[LayerLatency], timing: Timing) -> Iterator[str]:
    yield f"Fitted to published timings of {timing.subject} at {count_text(timing.clock)}Hz."
    if untimed := sum(layer.seconds is None for layer in layers):
        yield (
            f"No estimate: {untimed:,} of {len(layers):,} layers. No timings are published for "
            "layers that are blocked, 16 bits wide, or in float on the CPU."
        )
    if timing.wide and any(layer.is_wide and _is_accelerated(layer) for layer in layers):
        yield timing.wide_basis
    if timing.float_cpu:
        yield timing.float_cpu_basis
    if not timing.covers(macs):
        least, most = timing.fitted_macs
        yield (
            f"This model has {count_text(macs)} MACs and the published ones {count_text(least)} "
            f"to {count_text(most)}, so the error may be larger."
        )
