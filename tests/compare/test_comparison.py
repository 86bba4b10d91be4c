from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from npu_workbench.compare import plan
from npu_workbench.compare.changes import pair_nodes
from npu_workbench.model.outline import NodeOutline, TensorOutline
from npu_workbench.project.limits import with_limits
from npu_workbench.project.project import Project
from npu_workbench.project.review import Variant


def nodes(*lines):
    """Each is a name, an operator and an output."""
    parts = (line.split(":") for line in lines)
    return [
        NodeOutline(name, op, "", (), (), (TensorOutline(out, "float32", (1,), False),), 0, 0)
        for name, op, out in parts
    ]


def test_nodes_pair_by_name_then_by_output_then_by_order():
    old = nodes("a:Conv:1", ":Relu:kept", "c:Conv:3", "d:Tanh:4", "e:Add:5")
    new = nodes(":Relu:new", ":Relu:kept", "renamed:Conv:8", "d:Erf:4", "a:Conv:7", ":Add:9")
    assert pair_nodes(old, new, {}, {}) == {0: 4, 1: 1, 2: 2, 4: 5}


def test_nodes_that_share_a_name_pair_in_order():
    twins = nodes("n:Relu:", "n:Relu:", "n:Relu:")
    assert pair_nodes(twins, twins, {}, {}) == {0: 0, 1: 1, 2: 2}


def test_files_of_one_name_are_told_apart_by_their_folders():
    base = Project(Path("/models/v1/net.onnx"), "am67a")
    contenders = [
        plan.contender(base, v) for v in (Variant(), Variant(Path("/models/v2/net.onnx")))
    ]
    assert plan.names_of(contenders) == ["v1/net.onnx, am67a", "v2/net.onnx, am67a"]


VARIANTS = st.builds(
    Variant,
    target=st.sampled_from([None, "f28p55x", "am67a", "cortex-m4"]),
    settings=st.fixed_dictionaries(
        {}, optional={"refine": st.booleans(), "weight_bits": st.sampled_from([8, 4, 3])}
    ),
)


@given(st.lists(VARIANTS, max_size=5), st.booleans())
def test_adopting_a_run_leaves_the_same_runs_to_compare(variants, refine):
    def runs(project):
        every = plan.own_contenders(project)
        return {(e.target, e.refusal or str(sorted(e.project.settings.items()))) for e in every}

    start = Project(Path("net.onnx"), "f28p55x").with_settings({"refine": refine})
    base = plan.with_variants(start, variants)
    for chosen in plan.own_contenders(base):
        if plan.can_adopt(base, chosen):
            new = plan.adopted(base, chosen)
            assert new.recipe == chosen.project.recipe
            assert runs(new) == runs(base)


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("ram", "64 KiB", 65536),
        ("flash", "1.1MB", 1_100_000),
        ("latency", "250us", 0.25),
        ("latency", "250 µs", 0.25),
        ("top1", "90 %", 90),
        ("mae", "1e-3", 0.001),
        ("r2", "-.5", -0.5),
    ],
)
def test_limits_take_units(key, text, value):
    assert with_limits({}, {key: text}) == {key: value}
