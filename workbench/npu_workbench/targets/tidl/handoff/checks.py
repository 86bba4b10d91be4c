"""What can be said of a hand-off before TI's compiler has seen it."""

from collections.abc import Iterator

import onnx

from npu_workbench.base.wording import counted, some_of
from npu_workbench.model.onnx.reader import read_graph
from npu_workbench.model.quantized.qdq_form import is_qdq
from npu_workbench.placement.verdicts import Verdicts, count_subgraphs
from npu_workbench.targets.catalog import target_named
from npu_workbench.targets.tidl.handoff.route import Route
from npu_workbench.targets.tidl.options import PREQUANTIZED
from npu_workbench.targets.tidl.placement import place
from npu_workbench.targets.tidl.placement_options import (
    ALLOWED_NODES,
    DENIED_NODES,
    NO_OPTIMIZER,
    PLACEMENT_OPTIONS,
)
from npu_workbench.targets.tidl.releases import tools_option
from npu_workbench.targets.tidl.rules import quantized
from npu_workbench.targets.tidl.rules.reports import REPORTED_TAG
from npu_workbench.targets.vendor.toolchain import Finding

QDQ_RULES = "The pre-quantized model meets TIDL's rules"
REPORTS = "No layer is reported to fail on this SoC"


def findings_of(route: Route, other: Route | None) -> Iterator[Finding]:
    yield from _reported_failures(route)
    if route.handover.is_tuned or (is_qdq(route.handover.network) and not route.tflite):
        yield _qdq_rules(route, other)


def _reported_failures(route: Route) -> Iterator[Finding]:
    """The reports are of one release. With any other they are a warning."""
    failing = {node: each for node, each in route.model.verdicts.items() if each.foretells_failure}
    if not failing:
        return
    first = next(w for each in failing.values() for w in each.warnings if w.foretells_failure)
    names = some_of(node.label for node in failing)
    text = f"It compiles, but may not run because of {names}. {first.message} {first.remedy}"
    is_certain = tools_option(route.soc).of(route.settings) == REPORTED_TAG
    yield Finding(REPORTS, f"{text} Source: {first.source}", False if is_certain else None)


def _qdq_rules(route: Route, other: Route | None) -> Finding:
    verdicts, rules = _placed_as_written(route), {rule.id for rule in quantized.RULES.rules}
    broken = [
        f"{node.op_type} '{node.label}': {reason.message}"
        for node, verdict in verdicts.items()
        for reason in verdict.reasons + verdict.warnings
        if reason.rule in rules
    ]
    way_out = ""
    if other:
        way_out = (
            " With compile.py --float, TIDL calibrates the float model instead. Emulated, that "
            f"gives {other.accuracy_text}, and this one gives {route.accuracy_text}."
        )
    if broken:
        text = f"It breaks them in {counted(len(broken), 'place')}. {broken[0]}{way_out}"
        return Finding(QDQ_RULES, text, False if route.handover.is_tuned else None)
    offloaded = {node.label for node, v in route.model.verdicts.items() if v.subgraph is not None}
    offloaded -= set(route.replaced)
    for node, verdict in verdicts.items():
        if verdict.placement.is_refusal and node.label in offloaded:
            cause = verdict.reasons[0].message
            return Finding(
                QDQ_RULES, f"In it '{node.label}' falls back after all. {cause}{way_out}"
            )
    found, predicted = (count_subgraphs(each.values()) for each in (verdicts, route.model.verdicts))
    if found > predicted:
        text = (
            f"It makes {found} subgraphs, not {predicted}: quantizers beside fallback nodes form "
            f"some of their own. Fixes for those nodes remove them.{way_out}"
        )
        return Finding(QDQ_RULES, text)
    return Finding(QDQ_RULES, f"It does, though TI's compiler has not seen it.{way_out}", True)


def _placed_as_written(route: Route) -> Verdicts:
    graph = read_graph(onnx.load_from_string(route.model.encoded), {}).graph.pruned()
    labels = {node.label for node in graph.nodes}
    kept = (*PLACEMENT_OPTIONS, tools_option(route.soc))
    settings = {option.key: option.of(route.settings) for option in kept}
    for key in (DENIED_NODES.key, ALLOWED_NODES.key):
        settings[key] = tuple(name for name in route.model.lists[key] if name in labels)
    settings |= {PREQUANTIZED.key: True, NO_OPTIMIZER.key: route.is_optimizer_off}
    if not settings.get(ALLOWED_NODES.key):  # The detection layer reads no scales.
        settings[DENIED_NODES.key] = DENIED_NODES.of(settings) + route.replaced
    return place(route.soc, target_named(route.soc.name).candidate(graph, settings))
