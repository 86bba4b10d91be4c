"""Every rule, from both sides of its limit."""

import pytest

from npu_workbench.placement.verdicts import Placement
from npu_workbench.targets.tidl.rules.book import BOOK
from tests.support.tidl import (
    rules_in,
)
from tests.targets.tidl.cases import arithmetic, general, movement, windows
from tests.targets.tidl.cases.builders import DENIED, conv, one

RULES = {rule.id.removeprefix("tidl."): rule for rule in BOOK.rules}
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
    assert len(RULES) == len(BOOK.rules)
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


def test_a_disputed_reason_gives_the_value_and_both_readings():
    (reason,) = conv(4).verdict().reasons
    assert reason.message.startswith("The kernel is 4×4 s1. Kernels are 1×1 s1")
    assert reason.message.endswith("TI's operator table does not rule this out.")


def test_every_broken_rule_is_reported_and_one_sure_reason_settles_it():
    verdict = one("ArgMax", axis=3, keepdims=0, select_last_index=1).verdict()
    assert rules_in(verdict) == {"arg-axis", "keepdims", "arg-last-index"}
    assert not verdict.uncertain


def test_a_node_that_falls_back_has_no_warning_about_the_accelerator():
    assert rules_in(one("Sigmoid").on("am62a").set(DENIED).verdict()) == {"deny-list"}
