"""Every rule, from both sides of its limit."""

import numpy as np
import pytest

from npu_workbench.placement.verdicts import Placement
from npu_workbench.targets.tidl.rules.book import BOOK
from npu_workbench.targets.tidl.sources import LATER_IMPORTER
from tests.support.tidl import (
    ints,
    rules_in,
)
from tests.targets.tidl.cases import arithmetic, general, movement, windows
from tests.targets.tidl.cases.builders import (
    DENIED,
    SIX_AXES,
    conv,
    cut,
    depthwise,
    one,
    pool,
    resize,
)

NEED_A_WHOLE_MODEL = ("tidl.tflite-", "tidl.detection-layer")
RULES = {
    rule.id.removeprefix("tidl."): rule
    for rule in BOOK.rules
    if not rule.id.startswith(NEED_A_WHOLE_MODEL)
}
CASES = general.CASES | windows.CASES | arithmetic.CASES | movement.CASES
UNCONDITIONAL = (
    *("Relu", "LeakyRelu", "Elu", "Sigmoid", "HardSigmoid", "HardSwish", "Mish", "Tanh", "Sqrt"),
    *("Log", "Exp", "Abs", "Neg", "Floor", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh"),
    *("Cosh", "Asinh"),
)


def side(index):
    return [
        pytest.param(name, case, id=f"{name}-{number}")
        for name, sides in CASES.items()
        for number, case in enumerate(sides[index])
    ]


def test_every_rule_has_cases_on_both_sides():
    assert len({rule.id for rule in BOOK.rules}) == len(BOOK.rules)
    assert {name for name, sides in CASES.items() if all(sides)} == set(RULES)


@pytest.mark.parametrize(("name", "case"), side(0))
def test_within_the_limit(name, case):
    verdict = case.verdict()
    assert (verdict.placement, verdict.reasons) == (Placement.ACCELERATOR, ())
    assert name not in rules_in(verdict)
    assert not verdict.uncertain


@pytest.mark.parametrize(("name", "case"), side(1))
def test_beyond_the_limit(name, case):
    rule, verdict = RULES[name], case.verdict()
    assert name in rules_in(verdict)
    assert verdict.placement is (rule.outcome or Placement.ACCELERATOR)
    if rules_in(verdict) == {name} and name != "merged":
        assert verdict.uncertain == bool(rule.other_reading)


@pytest.mark.parametrize("op", UNCONDITIONAL)
def test_activations_are_always_offloaded(op):
    assert one(op).verdict().subgraph == one(op).early.verdict().subgraph == 0


@pytest.mark.parametrize("op", ["Gelu", "ReduceL2", "GlobalMaxPool", "LogSoftmax", "Reciprocal"])
def test_other_operators_surely_fall_back(op):
    verdict = one(op, opset=20).verdict()
    assert (verdict.placement, verdict.uncertain) == (Placement.FALLBACK, False)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (pool("MaxPool", (5, 5), (1, 1)), "The pool is 5×5 s1; the largest is 3×3."),
        (conv(9), "The kernel is 9×9 s1; the largest is 7×7."),
        (conv(6, 2), "The kernel is 6×6 s2; the only even one is 2×2."),
        (conv(3, 2, dilation=2), "The kernel is 3×3 s2 d2; a dilated kernel needs stride 1."),
        (conv((1, 3), 2), "The kernel is 1×3 s2; a kernel is square at stride 2."),
    ],
)
def test_a_message_gives_the_fact_that_decides_and_keeps_the_list_apart(case, message):
    (reason,) = case.verdict().reasons
    assert reason.message == message
    assert "3×3 s2" in reason.full_limit


def test_every_broken_rule_is_reported_and_one_sure_reason_settles_it():
    verdict = cut(2, 3, step=2).verdict()
    assert rules_in(verdict) == {"slice-axes", "slice-later-step"}
    assert not verdict.uncertain


def test_only_what_a_later_importer_adds_is_uncertain():
    assert {rule.source for rule in RULES.values() if rule.other_reading} == {LATER_IMPORTER}


def average(kernel, plane, strides=(1, 1)):
    return pool("AveragePool", kernel, strides, shape=(1, 4, *plane))


def reshape(*shape, source):
    return one("Reshape", ints(*shape), shape=source, after="Relu", allowzero=1)


WHERE_THE_TABLE_MISLEADS = {
    "whole plane": (average((32, 32), (32, 32)), average((33, 33), (33, 33))),
    "whole plane, not square": (average((5, 5), (5, 5)), average((25, 5), (25, 5))),
    "average of one": (average((1, 1), (9, 9), (2, 2)), average((1, 1), (9, 9), (3, 3))),
    "slice of any rank": (cut(0, shape=(3, 1, 4, 8, 8)), cut(0, shape=SIX_AXES)),
    "split of any batch": (
        one("Split", ints(1, 3), axis=1, outputs=2, shape=(2, 4, 8)),
        one("Split", ints(1, 1), axis=0, outputs=2, shape=SIX_AXES),
    ),
    "slice without axes": (cut(0, shape=(4, 8)), one("Slice", ints(0), ints(2), shape=(4, 8))),
    "allowzero": (reshape(8, 4, source=(4, 8)), reshape(0, 4, source=(4, 0))),
    "4×4 patches": (conv(4, 4), conv(4, 4, pad=1)),
    "depthwise 1×1": (depthwise(1), depthwise(1, 2)),
    "default resize": (resize(mode="nearest"), resize(mode="nearest", nearest_mode="floor")),
    "align_corners": (
        resize(coordinates="align_corners"),
        resize(coordinates="align_corners", mode="cubic"),
    ),
    "gather of one": (
        one("Gather", np.int64(1), axis=3),
        one("Gather", np.int64(1), axis=1, shape=(2, 2, 4, 8, 8)),
    ),
    "gather of a run": (one("Gather", ints(1, 2), axis=2), one("Gather", ints(1, 3), axis=2)),
    "vector along the height": (
        one("Add", np.ones((12, 1))),
        one("Add", np.ones((4, 1, 1)), shape=(1, 1, 12, 12)),
    ),
    "erf alone": (one("Erf"), one("Erf").early),
    "mean over two axes": (one("ReduceMean", ints(2)), one("ReduceMean", ints(2, 3))),
}


@pytest.mark.parametrize("name", WHERE_THE_TABLE_MISLEADS)
def test_the_importer_decides_where_its_table_misleads(name):
    verdicts = [case.verdict() for case in WHERE_THE_TABLE_MISLEADS[name]]
    assert [each.placement for each in verdicts] == [Placement.ACCELERATOR, Placement.FALLBACK]
    assert not any(each.uncertain for each in verdicts)


def test_only_a_report_of_failure_foretells_one():
    assert one("Sigmoid").on("am62a").verdict().foretells_failure
    assert not resize(8, 8).on("am62a").verdict().foretells_failure


def test_a_node_that_falls_back_has_no_warning_about_the_accelerator():
    assert rules_in(one("Sigmoid").on("am62a").set(DENIED).verdict()) == {"deny-list"}
