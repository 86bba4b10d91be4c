import pytest

from npu_workbench.analysis.cost.latency import Error, Latency, LayerLatency
from npu_workbench.analysis.cost.refit import TimeSplit, refitted_to_run
from npu_workbench.placement.verdicts import Placement


@pytest.mark.parametrize(("on_cpu", "expected"), [(1.0, [4.0, 3.0]), (0.1, [6.9, 0.1])])
def test_the_cpu_gets_a_factor_only_where_its_share_can_be_told_from_overhead(on_cpu, expected):
    layers = (
        LayerLatency("conv", (0,), Placement.ACCELERATOR, 2.0, 50.0),
        LayerLatency("pool", (1,), Placement.FALLBACK, on_cpu, on_cpu),
    )
    latency = Latency(layers, Error(0.3, 2), False, ())
    found = refitted_to_run(latency, TimeSplit(total=7.0, accelerator=4.0), TimeSplit.of(latency))
    assert [layer.seconds for layer in found.layers] == pytest.approx(expected)
    assert found.layers[1].cpu_seconds == pytest.approx(expected[1])
