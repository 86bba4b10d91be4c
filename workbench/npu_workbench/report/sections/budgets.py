"""Memory and latency."""

from collections.abc import Iterator

from npu_workbench.analysis.cost.latency import latency_text
from npu_workbench.analysis.cost.memory import Need, Unit
from npu_workbench.base.wording import percent_text
from npu_workbench.compiler.results import why_no_latency
from npu_workbench.report.blocks import (
    NO_ESTIMATE,
    Bar,
    Bars,
    Block,
    Number,
    Paragraph,
    Row,
    Table,
    facts,
)
from npu_workbench.report.findings import Findings
from npu_workbench.report.sections.accuracy import MOST_LAYERS
from npu_workbench.report.sections.quantization import NO_DATA


def memory(findings: Findings) -> Iterator[Block]:
    if findings.budgets is None:
        yield Paragraph(f"{NO_DATA} and its memory is not estimated.")
        return
    memory = findings.budgets.memory
    title, unit = "What the model takes", memory.unit
    if findings.project.chip.device.memory:
        rows = (_need("Flash", memory.flash, unit), _need("RAM", memory.ram, unit))
        yield Table(title, "estimated", ("Memory", "Used", "Available", "Share"), rows)
    else:
        weights, tensors = (Number(unit.text(n.used), n.used) for n in (memory.flash, memory.ram))
        yield facts(title, "estimated", ("Weights", weights), ("Live tensors", tensors))
    yield Paragraph(memory.basis, is_aside=True)
    if peak := max((moment.in_use for moment in memory.moments), default=0):
        multiple, name = unit.scaled(peak)
        bars = tuple(Bar(each.name, each.in_use / multiple, "in use") for each in memory.moments)
        yield Bars("RAM during an inference", "estimated", "Step", f"RAM ({name})", bars)


def _need(name: str, need: Need, unit: Unit) -> Row:
    share = need.share
    return (
        name,
        Number(unit.text(need.used), need.used),
        Number(unit.text(need.available) if need.available else "–", need.available),
        Number(share_text(share), share, share and min(share, 1)),
    )


def share_text(share: float | None) -> str:
    """It may be more than the whole."""
    return f"{100 * share:,.1f} %" if share and share > 1 else percent_text(share)


def latency(findings: Findings) -> Iterator[Block]:
    target = findings.project.chip
    if findings.budgets is None and target.device.timing:
        yield Paragraph(f"{NO_DATA} and its latency is not estimated.")
        return
    if findings.budgets is None or (latency := findings.budgets.latency) is None:
        yield Paragraph(why_no_latency(target))
        return
    on_cpu = latency.cpu_seconds
    against = f", against {latency_text(on_cpu)} on the {target.device.cpu} alone" if on_cpu else ""
    yield Paragraph(
        f"An inference takes an estimated {latency.text}{against}. The method was tried on "
        f"published networks that were left out of its fit: {latency.error}."
    )
    yield Paragraph(" ".join(latency.notes), is_aside=True)
    per_second, unit = (1e6, "µs") if (latency.slowest.seconds or 0) < 1e-3 else (1e3, "ms")
    bars = tuple(
        Bar(layer.name, per_second * layer.seconds, layer.placement)
        if layer.seconds is not None
        else Bar(layer.name, 0, NO_ESTIMATE)
        for layer in latency.layers
    )
    yield Bars("Time by layer", "estimated", "Layer, in running order", f"Time ({unit})", bars)
    rows = tuple(
        (
            layer.name,
            layer.placement.capitalize(),
            *time_cells(layer.seconds, latency.seconds),
            Number(latency_text(layer.cpu_seconds), layer.cpu_seconds),
        )
        for layer in sorted(latency.layers, key=lambda layer: -(layer.seconds or 0))
    )
    head = ("Layer", "Placement", "Time", "Share", "On the CPU alone")
    yield Table("The slowest layers", "estimated", head, rows, MOST_LAYERS)


def time_cells(seconds: float | None, total: float) -> tuple[Number, Number]:
    share = seconds / total if seconds is not None and total else None
    return Number(latency_text(seconds), seconds), Number(percent_text(share), share, share)
