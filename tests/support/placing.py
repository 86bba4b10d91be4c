"""Placement without files, for tests that try many small models."""

import onnx

from npu_workbench.model.onnx.reader import read_graph
from npu_workbench.targets.catalog import target_named


def graph_in(path):
    return read_graph(onnx.load(path), {}).graph.pruned()


def place(graph, target, settings=None):
    chip = target_named(target)
    return chip.placer.place(chip.candidate(graph, settings or {}))


def placed(net, target, settings=None):
    return place(net.graph().pruned(), target, settings)


def rules_named(verdicts):
    """Without the family's prefix."""
    said = (reason for each in verdicts for reason in each.reasons + each.warnings)
    return {reason.rule.partition(".")[2] for reason in said}


def placements_of(verdicts, *ops):
    return [verdict.placement for node, verdict in verdicts.items() if node.op in ops]


def assert_on_both_sides(rule, within, beyond):
    """The rule is silent on one placement, and decides a node of the other."""

    def citing(verdicts):
        return [v for v in verdicts.values() if rule.id in {r.rule for r in v.reasons + v.warnings}]

    assert not citing(within)
    assert citing(beyond)
    for verdict in citing(beyond):
        only_warned = rule.outcome is None and not verdict.reasons
        assert only_warned or verdict.placement is rule.outcome
        assert verdict.uncertain == bool(rule.other_reading)
