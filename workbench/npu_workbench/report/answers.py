"""The four questions of a design review."""

from collections.abc import Sequence

from npu_workbench.analysis.cost.memory import Memory, Need
from npu_workbench.base.wording import count_text, counted, percent_text
from npu_workbench.compiler.results import TIGHT_SHARE, Status
from npu_workbench.placement.verdicts import Placement
from npu_workbench.report.blocks import Answer, OpenPoint, Tone
from npu_workbench.report.findings import Findings
from npu_workbench.report.sections.budgets import share_text
from npu_workbench.tasks.metrics import TITLES, Metric


def answers(findings: Findings, points: Sequence[OpenPoint]) -> tuple[Answer, ...]:
    return (
        Answer("fit", "Does it fit?", *_fit(findings)),
        _offload(findings),
        _accuracy(findings),
        _open(points),
    )


def decision(points: Sequence[OpenPoint]) -> OpenPoint:
    """Only a board can say more than that it is worth trying."""
    tones = {point.tone for point in points}
    if Tone.BAD in tones:
        return OpenPoint(Tone.BAD, "Not ready: it fails a check or a limit")
    if Tone.CAUTION in tones:
        return OpenPoint(Tone.CAUTION, "Can go on, with points to look into")
    return OpenPoint(Tone.GOOD, "Ready to confirm on a board" if points else "Ready")


def _fit(findings: Findings) -> tuple[str, str, str, Tone]:
    inspection, budgets, found = findings.inspection, findings.budgets, findings.read_back
    if found and found.has_failed:
        return "No", found.problems[0].text.partition("\n")[0], "measured", Tone.BAD
    if blocked := inspection.count(Placement.BLOCKED):
        detail = f"The target cannot run {counted(blocked, 'node')}."
        return "No", detail, inspection.basis, Tone.BAD
    if budgets is None:
        detail = "No node is blocked. Memory is not known without calibration data."
        if findings.project.chip.device.memory:
            return "Not known", detail, inspection.basis, Tone.CAUTION
        return "Yes", detail, inspection.basis, Tone.GOOD
    memory, latency = budgets.memory, budgets.latency
    time = (
        f" An inference takes {'' if latency.untimed else 'about '}{latency.text}."
        if latency
        else ""
    )
    if findings.project.chip.device.memory is None:
        sizes = (memory.unit.text(need.used) for need in (memory.flash, memory.ram))
        detail = "No node is blocked. Weights take {} and live tensors {}.".format(*sizes)
        basis = f"{inspection.basis}, estimated"
        return "Yes", f"{detail}{time}", basis, Tone.GOOD
    detail = f"Flash {_use(memory.flash, memory)}, RAM {_use(memory.ram, memory)}.{time}"
    headline, tone = _room(memory)
    return headline, detail, "estimated", tone


def _use(need: Need, memory: Memory) -> str:
    return memory.unit.text(need.used) + (f" ({share_text(need.share)})" if need.share else "")


def _room(memory: Memory) -> tuple[str, Tone]:
    flash, ram = memory.flash.share, memory.ram.share
    if memory.overflows:
        is_certain = memory.is_planned or (flash or 0) > 1
        return "No" if is_certain else "Probably not", Tone.BAD
    if flash is None or ram is None:
        return "Depends on the chip", Tone.CAUTION
    return ("Only just", Tone.CAUTION) if max(flash, ram) > TIGHT_SHARE else ("Yes", Tone.GOOD)


def _offload(findings: Findings) -> Answer:
    inspection = findings.inspection
    share, total = inspection.offloaded_share, len(inspection.nodes)
    pairs = zip(inspection.nodes, inspection.verdicts, strict=True)
    macs = sum(node.macs for node, verdict in pairs if verdict.placement is not Placement.CUT)
    refused = any(each.placement.is_refusal and not each.intent for each in inspection.verdicts)
    states = {
        Placement.SOFTWARE: "in software",
        Placement.FALLBACK: "on the CPU as fallbacks",
        Placement.BLOCKED: "blocked",
    }
    rest = [f"{n:,} {state}" for each, state in states.items() if (n := inspection.count(each))]
    detail = f"Of {count_text(macs)} MACs, in {counted(inspection.subgraphs, 'subgraph')}. " + (
        f"Of {counted(total, 'node')}: {', '.join(rest)}." if rest else "No node falls back."
    )
    if findings.read_back and any(findings.read_back.nodes):
        detail += f" {findings.read_back.agreement}"
    tone = Tone.CAUTION if refused else Tone.GOOD if share else Tone.PLAIN
    question = "How much is offloaded?"
    return Answer("offload", question, percent_text(share), detail, inspection.basis, tone, share)


def _accuracy(findings: Findings) -> Answer:
    """Short of ruin it takes no side: only the reader knows how much loss is too much."""
    question = "What accuracy is lost?"
    if (accuracy := findings.accuracy) is None:
        lacking = "data to score it on" if findings.quantization else "calibration data"
        detail = f"The project has no {lacking}."
        return Answer("accuracy", question, "Not known", detail, "", Tone.CAUTION)
    metric = accuracy.metrics[0]
    headline, detail = _loss(metric)
    if metric.interval:
        detail += f" (95 % interval {metric.interval_text})"
    detail += f", on {accuracy.basis}."
    if accuracy.is_random:
        return Answer("accuracy", question, "Not known", detail, "emulated", Tone.CAUTION)
    if (check := findings.accuracy_check).status is Status.FAILED:
        return Answer(
            "accuracy", question, "Too much", check.summary, "emulated", Tone.BAD, metric.quantized
        )
    return Answer("accuracy", question, headline, detail, "emulated", value=metric.quantized)


def _loss(metric: Metric) -> tuple[str, str]:
    before, after, name = metric.float_model, metric.quantized, TITLES.get(metric.key, metric.name)
    if before is None or after is None:
        against = "" if "float" in metric.name else " against the float model"
        detail = f"{metric.name}{against} is {metric.quantized_text}"
        return "None" if metric.is_exact else f"{name} {metric.quantized_text}", detail
    detail = f"{metric.name} goes from {metric.float_text} in float to {metric.quantized_text}"
    if metric.unit != "%":
        return f"{name} {metric.float_text} → {metric.quantized_text}", detail
    if after >= before:
        return "None", detail
    return f"{before - after:.{1 if before - after >= 0.1 else 2}f} points of {name}", detail


def _open(points: Sequence[OpenPoint]) -> Answer:
    grave = sum(point.tone is Tone.BAD for point in points)
    doubtful = sum(point.tone is Tone.CAUTION for point in points)
    kinds = (
        (grave, "to resolve before it can ship"),
        (doubtful, "to look into"),
        (len(points) - grave - doubtful, "to confirm with the vendor's tools or a board"),
    )
    detail = ", ".join(f"{count:,} {kind}" for count, kind in kinds if count)
    tone = Tone.BAD if grave else Tone.CAUTION if doubtful else Tone.PLAIN
    headline = counted(len(points), "item") if points else "Nothing"
    detail = f"{detail or 'No check or finding calls for action'}."
    return Answer("open", "What is still open?", headline, detail, "", tone, len(points))
