"""Results as plain text, for a terminal and for a notebook. Each function gives a paragraph."""

from collections.abc import Iterator, Sequence
from textwrap import indent

from npu_workbench.analysis.accuracy.score import Accuracy
from npu_workbench.analysis.cost.latency import latency_text
from npu_workbench.analysis.sensitivity.errors import LayerErrors, saturation_text, sqnr_text
from npu_workbench.base.wording import counted, percent_text, table_text
from npu_workbench.compare.measures import FIGURES
from npu_workbench.compare.table import Comparison
from npu_workbench.compiler.culprits import cause_text, finding
from npu_workbench.compiler.fixes.results import Fixing, FixOffer
from npu_workbench.compiler.results import Budgets, Check, Inspection
from npu_workbench.placement.verdicts import Placement, Reason
from npu_workbench.tasks.confusion import Confusion
from npu_workbench.tasks.metrics import ClassScores

_CLASSES_SHOWN = 10
_LAYER_HEADINGS = ("Share", "Local", "Weights", "Activations", "Accumulated", "Clipped", "Cause")


def placement_summary(inspection: Inspection) -> list[tuple[str, str]]:
    counts = [f"{inspection.count(each)} {each}" for each in Placement if inspection.count(each)]
    failing = sum(verdict.foretells_failure for verdict in inspection.verdicts)
    counts += [f"{failing} reported not to run on this chip"] * bool(failing)
    return [
        ("Nodes", ", ".join(counts)),
        ("Subgraphs", str(inspection.subgraphs)),
        ("MACs offloaded", percent_text(inspection.offloaded_share)),
    ]


def reasons_text(inspection: Inspection) -> str:
    """Nodes that share a reason are listed together under it."""
    groups: dict[tuple[str, Reason], list[str]] = {}
    for node, verdict in zip(inspection.nodes, inspection.verdicts, strict=True):
        heading = verdict.placement + (", uncertain" if verdict.uncertain else "")
        keys = [(heading, reason) for reason in verdict.deciding_reasons]
        for key in keys + [("warning", warning) for warning in verdict.warnings]:
            groups.setdefault(key, []).append(f"{key[0]}: {node.op_type} '{node.label}'")
    return "\n\n".join(
        "\n".join(names)
        + f"\n    {reason.message} [{reason.rule}]"
        + f"\n    Limit: {reason.full_limit}" * bool(reason.full_limit)
        + f"\n    Remedy: {reason.remedy}\n    Source: {reason.source}"
        for (_, reason), names in groups.items()
    )


def offers_text(inspection: Inspection, offers: Sequence[FixOffer]) -> str:
    def lines() -> Iterator[str]:
        for offer in offers:
            node = inspection.nodes[offer.origins[0]]
            other = "slower fix, not recommended" if offer.is_exact else "inexact fix"
            label = "fix" if offer.is_recommended else other
            yield f"{label}: {node.op_type} '{node.label}': {offer.title}"
            yield f"    {offer.balance}"
            if not offer.is_recommended:
                yield f"    Only applied if the setting 'fixes' lists {','.join(offer.entries)}"
        if any(offer.is_recommended for offer in offers):
            yield "    The 'fix' command applies every exact fix that is not slower."

    return "\n".join(lines())


def fixing_text(fixing: Fixing, inspection: Inspection) -> str:
    if not fixing.checks:
        reworded = (
            f" {counted(fixing.reworded, 'node')} took a plainer form on opening, which the "
            "written model has."
        )
        return "There is no exact fix that helps." + reworded * bool(fixing.reworded)
    rows = [("Node", "Fix", "Largest difference")]
    for check in fixing.checks:
        node = inspection.nodes[check.fix.origins[0]]
        title = check.fix.title + ("" if check.fix.is_exact else " (inexact)")
        rows.append((f"{node.op_type} '{node.label}'", title, f"{check.difference:.2g}"))
    cost = f"\nThe layers that changed: {fixing.cost.text}" if fixing.cost else ""
    return f"{table_text(rows)}\n{fixing.summary}{cost}"


def accuracy_text(accuracy: Accuracy) -> str:
    rows = [(m.name, m.float_text, m.quantized_text, m.interval_text) for m in accuracy.metrics]
    table = table_text([("", "Float", "Quantized", "95 % interval"), *rows])
    return f"Accuracy (emulated, {accuracy.basis})\n{table}"


def by_class_text(scores: ClassScores) -> str:
    rows = [(each.name, *each.texts) for each in scores.classes[:_CLASSES_SHOWN]]
    table = table_text([("Class", scores.counted, "Float", "Quantized"), *rows])
    left = len(scores.classes) - len(rows)
    rest = f"\n… and {left:,} more, which --json lists." if left else ""
    return f"{scores.metric} by class, the greatest loss first\n{table}{rest}"


def confusion_text(confusion: Confusion) -> str:
    rows = "the float model's answers" if confusion.float_model is None else "the labels"
    lines = zip(confusion.classes, confusion.quantized.tolist(), strict=True)
    counts = [(name, *(str(count or "·") for count in line)) for name, line in lines]
    table = table_text([("", *confusion.classes), *counts])
    return f"Confusion (rows are {rows}, columns the quantized model's answers)\n{table}"


def layers_text(errors: LayerErrors, most: int | None) -> str:
    ranked, blame = errors.ranked(), errors.blame()
    title = f"Layers by their share of the output's error (emulated, {errors.basis})"
    if not ranked:
        return f"{title}\nNo layer's error reaches the output."
    rows = [
        (
            layer.label,
            percent_text(blame[layer.name]),
            sqnr_text(layer.local),
            *(sqnr_text(p.local if p else None) for p in (layer.weights, layer.activations)),
            sqnr_text(layer.accumulated),
            saturation_text(layer.saturation),
            finding(layer),
        )
        for layer in ranked[:most]
    ]
    lines = [title, table_text([("Layer", *_LAYER_HEADINGS), *rows])]
    if left := len(ranked) - len(rows):
        lines.append(f"… and {left:,} more, which --all-layers lists.")
    return "\n".join([*lines, f"By cause: {cause_text(errors)}."])


def budgets_text(budgets: Budgets) -> str:
    memory, latency = budgets.memory, budgets.latency
    rows = [
        ("Constants", memory.unit.text(memory.flash.used)),
        ("RAM", memory.unit.text(memory.ram.used)),
        ("Latency", latency.text if latency else latency_text(None)),
    ]
    if latency and latency.cpu_seconds is not None:
        rows.append(("On the CPU alone", latency_text(latency.cpu_seconds)))
    return f"Budgets (estimated)\n{table_text(rows)}\n{memory.basis}"


def checks_text(checks: Sequence[Check]) -> str:
    lines = (f"{each.status:<11}{each.title}\n{indent(each.detail, 11 * ' ')}" for each in checks)
    return "\n".join(["Checks", *lines])


def comparison_text(comparison: Comparison) -> str:
    keys = comparison.columns
    table = table_text(
        [
            ("Run", "", *(FIGURES[key].title for key in keys), "Result"),
            ("", "", *map(comparison.basis, keys), ""),
            *(
                (str(row.number), row.name, *(comparison.cell(row, k) for k in keys), row.result)
                for row in comparison.rows
            ),
        ]
    )
    lines = [f"Run {row.number}: {why}" for row in comparison.rows for why in row.complaints]
    return "\n\n".join(filter(None, (table, "\n".join(lines))))
