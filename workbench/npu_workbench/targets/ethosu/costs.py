"""Vela's cycles and memory, by the nodes of the user's file."""

from collections import defaultdict
from collections.abc import Iterator

from npu_workbench.plugin import (
    Capacity,
    Handover,
    Latency,
    LayerLatency,
    Memory,
    Moment,
    Need,
    Placement,
    Unit,
    allowed,
    as_int8_tflite,
)
from npu_workbench.targets.ethosu.settings import Accelerator
from npu_workbench.targets.ethosu.vela import Compilation, Step, compile_for, require_vela

_OUTER_MEMORIES = {"on_chip_flash": "SRAM for weights", "off_chip_flash": "flash", "dram": "DRAM"}
_KIB = 1024


def costs(accelerator: Accelerator, handover: Handover) -> tuple[Memory, Latency | None]:
    require_vela()
    model = as_int8_tflite(handover).whole
    compilation = compile_for(accelerator, model, handover.settings)
    layers: dict[tuple[int, ...], list[Step]] = defaultdict(list)
    for step in compilation.steps:
        layers[model.operators[step.operator].origins].append(step)
    named = [node for node in handover.network.nodes if node.name]
    labels = {node.origins[:1]: node.label for node in (*handover.network.nodes, *reversed(named))}
    names = {
        origins: labels.get(origins[:1], model.operators[steps[0].operator].name)
        for origins, steps in layers.items()
    }

    clock = float(compilation.summary["core_clock"])
    times = tuple(_time(names[origins], origins, steps, clock) for origins, steps in layers.items())
    moments = tuple(
        Moment(names[origins], origins, max(step.staging for step in steps))
        for origins, steps in layers.items()
    )
    error = "Vela's estimate, whose error is not published"
    latency = Latency(times, error, is_extrapolated=False, notes=tuple(_notes(compilation, times)))
    memory = _memory(compilation, moments, allowed(Capacity(), handover.settings))
    return memory, latency if compilation.uses_npu else None


def _time(name: str, origins: tuple[int, ...], steps: list[Step], clock: float) -> LayerLatency:
    cycles = sum(step.cycles for step in steps)
    if any(step.subgraph is None for step in steps):
        return LayerLatency(name, origins, Placement.FALLBACK, cycles / clock or None, None)
    return LayerLatency(name, origins, Placement.ACCELERATOR, cycles / clock, None)


def _notes(compilation: Compilation, times: tuple[LayerLatency, ...]) -> Iterator[str]:
    summary = compilation.summary
    yield (
        f"Vela counts {int(summary['cycles_total']):,} cycles at "
        f"{float(summary['core_clock']) / 1e6:,.0f} MHz, "
        f"for {summary['system_config']} with {summary['memory_mode']}."
    )
    if on_cpu := sum(layer.placement is Placement.FALLBACK for layer in times):
        yield f"It has no estimate for the CPU, which runs {on_cpu:,} of {len(times):,} layers."


def bytes_used(compilation: Compilation, memory: str) -> int:
    return round(float(compilation.summary[f"{memory}_memory_used"]) * _KIB)


def memory_text(compilation: Compilation) -> str:
    used = {title: bytes_used(compilation, key) for key, title in _OUTER_MEMORIES.items()}
    used = {"SRAM": bytes_used(compilation, "sram")} | used
    return " and ".join(
        f"{size / _KIB:,.2f} KiB of {title}" for title, size in used.items() if size
    )


def _memory(compilation: Compilation, moments: tuple[Moment, ...], capacity: Capacity) -> Memory:
    outer = sum(bytes_used(compilation, memory) for memory in _OUTER_MEMORIES)
    return Memory(
        Unit.BYTES,
        Need(outer, capacity.flash),
        Need(bytes_used(compilation, "sram"), capacity.ram),
        moments,
        blocks=(),
        source=f"Vela's plan: {memory_text(compilation)}, without the runtime, code or stack.",
    )
