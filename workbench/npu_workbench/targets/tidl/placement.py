"""Predict what TIDL's importer offloads."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from npu_workbench.model.graph import Node
from npu_workbench.placement.rules import Rule, judge
from npu_workbench.placement.verdicts import Verdict, Verdicts
from npu_workbench.targets.target import Candidate
from npu_workbench.targets.tidl.detection.layer import replaced_nodes
from npu_workbench.targets.tidl.importer.lists import read_lists
from npu_workbench.targets.tidl.importer.optimizer import as_imported
from npu_workbench.targets.tidl.importer.partition import partition
from npu_workbench.targets.tidl.importer.patterns import find_blocks
from npu_workbench.targets.tidl.importer.site import Import, TidlSite
from npu_workbench.targets.tidl.releases import rules_line, tools_option
from npu_workbench.targets.tidl.rules import general
from npu_workbench.targets.tidl.rules.book import BOOK
from npu_workbench.targets.tidl.socs import Soc
from npu_workbench.targets.tidl.tflite.placement import delegated_model, place_delegated


def place(soc: Soc, candidate: Candidate) -> Verdicts:
    settings = candidate.settings
    if model := delegated_model(soc, candidate.graph, settings):
        return place_delegated(soc, model, candidate)
    optimized, lists = as_imported(candidate.graph, settings), read_lists(settings, candidate.graph)
    tag, line = tools_option(soc).of(settings), rules_line(soc, settings)
    fused = {node: block for block in find_blocks(optimized.graph) for node in block}
    run = Import(candidate, optimized.graph, soc.name, tag, line, lists, fused)

    # In a pre-quantized model, dequantized weights become part of the layer that reads them.
    nodes = [node for node in run.graph.nodes if not (node.is_constant and run.is_prequantized)]
    verdicts = {
        node: _judge(node, run, _fused_rules(node) if node in fused else _own_rules(node))
        for node in nodes
    }
    replaced = {node.label for node in replaced_nodes(candidate.graph, settings)}
    for node in (node for node in nodes if node.label in replaced):
        verdicts[node] = replace(_judge(node, run, [general.detection_layer]), is_replaced=True)
    blocks = list(dict.fromkeys(fused.get(node, (node,)) for node in nodes))
    return dict(_of_originals(partition(run, blocks, verdicts), optimized.originals, run))


def _own_rules(node: Node) -> list[Rule[TidlSite]]:
    # The limits of an operator are about sizes, and mean nothing without them.
    limits = BOOK.about(node.op) if general.has_sizes(node) else []
    return [*general.FOR_EVERY_NODE, *limits]


def _fused_rules(node: Node) -> list[Rule[TidlSite]]:
    warnings = (rule for rule in BOOK.about(node.op) if rule.outcome is None)
    return [general.denied_in_vain, *warnings]


def _judge(node: Node, run: Import, rules: Sequence[Rule[TidlSite]]) -> Verdict:
    return judge(TidlSite(node, run), run.device, rules, run.line)


def _of_originals(
    verdicts: Verdicts, originals: Mapping[Node, Sequence[Node]], run: Import
) -> Iterator[tuple[Node, Verdict]]:
    """A merged node goes where its host goes. Warnings are for what is offloaded."""
    for node, verdict in verdicts.items():
        host, *merged = originals[node]
        if verdict.placement.is_refusal:
            yield host, replace(verdict, warnings=())
            for other in merged:
                reasons = _judge(node, run, [general.merged]).reasons
                yield other, replace(verdict, reasons=reasons, warnings=())
        else:
            yield host, verdict
            for other in merged:
                warnings = _judge(other, run, [general.denied_in_vain]).warnings
                yield other, replace(verdict, warnings=warnings)
