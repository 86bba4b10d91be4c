"""What runs where, why some of it falls back, and what was done about that."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from npu_workbench.base.wording import count_text, counted, percent_text
from npu_workbench.compiler.results import Inspection
from npu_workbench.placement.verdicts import Placement, Reason, Verdict
from npu_workbench.report.blocks import (
    Badge,
    Bar,
    Bars,
    Block,
    Cell,
    GraphFigure,
    Link,
    Names,
    Number,
    Paragraph,
    Row,
    Table,
    Tone,
    facts,
)
from npu_workbench.report.findings import Findings
from npu_workbench.settings.common import CUT_OUTPUTS

_MOST_OPERATORS, _FEW_CASES = 5, 5
_EVERY_LAYER = "The layers as the target runs them"
_ORDER = (*list(Placement)[Placement.ACCELERATOR.severity :], Placement.FOLDED, Placement.CUT)


def graph(findings: Findings) -> Iterator[Block]:
    inspection = findings.inspection
    head = ("Placement", "Nodes", "MACs", "Share of MACs", "Operators")
    yield Table("Where the file's nodes run", inspection.basis, head, tuple(_shares(inspection)))
    yield from (Paragraph(notice, is_aside=True) for notice in inspection.notices)
    yield GraphFigure("The network", inspection.basis, findings.overview)
    if any(box.group for box in findings.overview.boxes):
        yield from _macs_by_layer(inspection)


def whole_graph(findings: Findings) -> Iterator[Block]:
    """Nothing where the overview has every layer."""
    if findings.whole_graph:
        yield GraphFigure(_EVERY_LAYER, findings.inspection.basis, findings.whole_graph)


def _macs_by_layer(inspection: Inspection) -> Iterator[Bars]:
    bars = tuple(
        Bar(node.label, node.macs / 1e6, verdict.placement)
        for node, verdict in zip(inspection.nodes, inspection.verdicts, strict=True)
        if verdict.placement not in (Placement.FOLDED, Placement.CUT)
    )
    if bars:
        across = "Node, in the file's order"
        yield Bars("Work by node", inspection.basis, across, "MACs (millions)", bars)


def _shares(inspection: Inspection) -> Iterator[Row]:
    pairs = list(zip(inspection.nodes, inspection.verdicts, strict=True))
    total = sum(node.macs for node, verdict in pairs if verdict.placement is not Placement.CUT)
    for placement in _ORDER:
        if nodes := [node for node, verdict in pairs if verdict.placement is placement]:
            macs = sum(node.macs for node in nodes)
            share = macs / total if total and placement is not Placement.CUT else None
            yield (
                placement.capitalize(),
                Number(f"{len(nodes):,}", len(nodes)),
                Number(count_text(macs), macs),
                Number(percent_text(share), share, share),
                _operators(Counter(node.op_type for node in nodes)),
            )


def _operators(counts: Counter[str]) -> str:
    named = [f"{count:,}\u00a0{name}" for name, count in counts.most_common(_MOST_OPERATORS)]
    return ", ".join(named) + " and others" * (len(counts) > len(named))


def fallbacks(findings: Findings) -> Iterator[Block]:
    inspection = findings.inspection
    fallen, blocked = map(inspection.count, (Placement.FALLBACK, Placement.BLOCKED))
    if fallen or blocked:
        yield Paragraph(
            f"Of {counted(len(inspection.nodes), 'node')}, the CPU runs {fallen:,} as fallbacks "
            f"and the target cannot run {blocked:,}. They are grouped by the rule that they "
            "break, and a node that breaks several is listed under each."
        )
    else:
        yield Paragraph(f"No node falls back or is blocked ({inspection.basis}).")
    for placement in (Placement.BLOCKED, Placement.FALLBACK, Placement.SOFTWARE):
        yield from _by_rule(findings, placement.capitalize(), _reasons_for(placement))
    yield from _by_rule(findings, "Warning", lambda verdict: verdict.warnings)


def _reasons_for(placement: Placement) -> Callable[[Verdict], tuple[Reason, ...]]:
    return lambda verdict: verdict.deciding_reasons if verdict.placement is placement else ()


def _by_rule(
    findings: Findings, kind: str, reasons: Callable[[Verdict], tuple[Reason, ...]]
) -> Iterator[Table]:
    """The rule with the most nodes first."""
    rules: dict[object, dict[Reason, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, verdict in enumerate(findings.inspection.verdicts):
        for reason in reasons(verdict):
            rules[reason.rule, reason.remedy, reason.source][reason].append(index)
    for breaches in sorted(rules.values(), key=lambda each: -sum(map(len, each.values()))):
        yield _rule(findings, kind, breaches)


def _rule(findings: Findings, kind: str, breaches: dict[Reason, list[int]]) -> Table:
    inspection, first = findings.inspection, next(iter(breaches))
    nodes = sorted({node for each in breaches.values() for node in each})
    operators = _operators(Counter(inspection.nodes[node].op_type for node in nodes))
    cases: list[tuple[str, Cell]] = []
    for message, each in _cases(breaches):
        cases += [("Reason", message), ("Nodes", Names(findings.names(each)))]
    advice: list[tuple[str, Cell]] = [
        ("Remedy", first.remedy),
        ("Source", Link(first.source.title, first.source.url)),
    ]
    if all(inspection.verdicts[node].uncertain for node in nodes):
        advice.append(("Doubt", Badge("The sources disagree; the stricter stands", Tone.CAUTION)))
    # Where there are many cases, the remedy must not be the part that is left unprinted.
    rows = [*cases, *advice] if len(cases) <= 2 * _FEW_CASES else [*advice, *cases]
    return facts(f"{kind}: {operators} ({first.rule})", inspection.basis, *rows)


def _cases(breaches: dict[Reason, list[int]]) -> Iterator[tuple[str, list[int]]]:
    """Messages that differ only in the tensor that they begin with are one case."""
    alike = defaultdict(list)
    for reason in breaches:
        alike[re.sub(r"^'[^']*'", "", reason.message)].append(reason)
    for first, *others in alike.values():
        rest = f" The same goes for {counted(len(others), 'other tensor')}." * bool(others)
        nodes = {node for reason in (first, *others) for node in breaches[reason]}
        yield first.message + rest, sorted(nodes)


def fixes(findings: Findings) -> Iterator[Block]:
    fixing, cut = findings.fixing, findings.inspection.count(Placement.CUT)
    if cut:
        outputs = Names(CUT_OUTPUTS.of(findings.project.settings))
        yield Paragraph(
            f"The model is cut at {outputs.text}. That removes {counted(cut, 'node')}, whose work "
            "is left to the application."
        )
    if fixing is None or not fixing.checks:
        return
    groups = defaultdict(list)
    for check in fixing.checks:
        groups[check.fix.title, check.fix.is_exact].append(check)
    rows = []
    for (title, is_exact), checks in groups.items():
        largest = max(check.difference for check in checks)
        rows.append(
            (
                title,
                Badge("Exact", Tone.GOOD) if is_exact else Badge("Inexact", Tone.CAUTION),
                Number(f"{largest:.2g}", largest),
                Names(findings.names([node for check in checks for node in check.fix.origins])),
            )
        )
    head = ("Fix", "Kind", "Largest change", "Nodes")
    yield Table("Rewrites, each checked in float", "emulated", head, tuple(rows))
    yield Paragraph(fixing.summary, is_aside=True)
