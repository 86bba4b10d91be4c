"""An estimate of latency, fitted anew to timings from the user's own board."""

from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from npu_workbench.analysis.cost.latency import Latency, LayerLatency
from npu_workbench.placement.verdicts import Placement

_TELLING_SHARE = 0.1
"""A CPU with less of the estimate than this is lost in the runtime's own overhead."""


class TimeSplit(Struct, frozen=True):
    """Seconds for one inference."""

    total: float
    accelerator: float

    @classmethod
    def of(cls, latency: Latency) -> "TimeSplit":
        return cls(latency.seconds, latency.accelerator_seconds)

    @property
    def cpu(self) -> float:
        return self.total - self.accelerator


def refitted_to_run(latency: Latency, measured: TimeSplit, estimated: TimeSplit) -> Latency:
    """`estimated` is of the build that was timed, so the factors hold after later edits too."""
    if estimated.accelerator <= 0:
        return latency
    if estimated.cpu >= _TELLING_SHARE * estimated.total and measured.accelerator > 0:
        factors = measured.accelerator / estimated.accelerator, measured.cpu / estimated.cpu
        return _scaled(latency, *factors, {})
    rest = max(measured.total - estimated.cpu, measured.accelerator)
    return _scaled(latency, rest / estimated.accelerator, None, {})


def refitted_to_layers(latency: Latency, times: Iterable[tuple[tuple[int, ...], float]]) -> Latency:
    """From the seconds of the compiler's layers, each with its nodes.

    Nothing tells at what width a layer was timed. One that is wide now may have been widened
    since, so it only takes the factor of the others.
    """
    by_node, added = Counter[int](), 0.0
    for origins, seconds in times:
        by_node.update(dict.fromkeys(origins, seconds / max(len(origins), 1)))
        added += 0.0 if origins else seconds
    timed = [
        layer
        for layer in latency.layers
        if layer.placement is Placement.ACCELERATOR and any(map(by_node.get, layer.origins))
    ]
    timed = [layer for layer in timed if not layer.is_wide] or timed
    if not (estimate := sum(layer.seconds or 0.0 for layer in timed)):
        return latency
    overhead = 1 + added / by_node.total()
    known = {layer: overhead * sum(by_node[node] for node in layer.origins) for layer in timed}
    return _scaled(latency, sum(known.values()) / estimate, None, known)


def _scaled(
    latency: Latency, accelerator: float, cpu: float | None, known: Mapping[LayerLatency, float]
) -> Latency:
    def scaled(layer: LayerLatency) -> LayerLatency:
        factor = accelerator if layer.placement is Placement.ACCELERATOR else cpu or 1.0
        seconds = known.get(layer, layer.seconds and factor * layer.seconds)
        on_cpu = layer.cpu_seconds and (cpu or 1.0) * layer.cpu_seconds
        return replace(layer, seconds=seconds, cpu_seconds=on_cpu)

    of_cpu = f", and the CPU {cpu:.2f} times" if cpu else ""
    note = (
        f"Refitted to your board, where the accelerator takes {accelerator:.2f} times as long as "
        f"published timings suggest{of_cpu}."
    )
    layers, notes = tuple(map(scaled, latency.layers)), (note, *latency.notes)
    return replace(latency, layers=layers, notes=notes, is_refitted=True)
