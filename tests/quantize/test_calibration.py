import numpy as np
import pytest

from npu_workbench.base.progress import silent
from npu_workbench.data.samples import Samples
from npu_workbench.engines.emulator import Emulator
from npu_workbench.quantize.lower.scales import encoding_for
from npu_workbench.quantize.scheme import Calibration, Scheme
from npu_workbench.quantize.statistics import collect_statistics
from tests.support.nets import Net
from tests.support.projects import program_of


def ranges_of(rows, calibration):
    net = Net((1, len(rows[0])))
    net.add("Identity", name="same")
    samples = Samples({"x": np.array(rows, np.float32)})
    statistics = collect_statistics(net.graph(), samples, calibration.tail, silent)
    return statistics.ranges(net.graph(), calibration)


def test_averaged_ranges_spare_the_input():
    ranges = ranges_of([[-1, 2], [-3, 8]], Calibration(averages_ranges=True))
    assert ranges == {"x": (-3, 8), "same_out": (-2, 5)}


def test_tails_are_dropped_from_both_ends():
    frame = [-100, 100, *np.linspace(-1, 1, 998)]
    ranges = ranges_of([frame], Calibration(averages_ranges=True, tail=0.001))
    assert ranges["same_out"] == pytest.approx((-1, 1), abs=200 / 1024)


def test_an_asymmetric_encoding_matches_qualcomms_worked_example():
    encoding = encoding_for((-1.8, 0.5), 8, symmetric=False)
    assert encoding.scale == pytest.approx(0.009020, abs=1e-6)
    assert encoding.nearest(np.array([-1.8, -1, 0, 0.5])).tolist() == [0, 89, 200, 255]


def test_bias_calibration_removes_the_mean_error_of_rounded_weights():
    net = Net((1, 64))
    # Each small weight rounds to zero, which shifts the output by 63 * 0.003 * mean(x).
    net.add("MatMul", np.array([[1.0]] + [[0.003]] * 63))
    rows = net.random.uniform(0, 2, (32, 64)).astype(np.float32)

    def mean_error(iterations):
        scheme = Scheme(8, per_channel=False, calibration=Calibration(bias_iterations=iterations))
        emulator, original = Emulator(program_of(net, scheme, rows)), net.in_onnxruntime()
        feeds = [{"x": row[None]} for row in rows]
        return np.mean([original(feed)[net.last] - emulator(feed)[net.last] for feed in feeds])

    assert mean_error(0) == pytest.approx(0.189, abs=0.01)
    assert mean_error(50) == pytest.approx(0.189 * 0.95**50, abs=0.005)


def test_the_range_after_a_clamp_is_that_of_its_output():
    net = Net((1, 3))
    net.add("Relu", name="relu")
    net.add("Clip", 1.0, 6.0, name="clip")
    samples = Samples({"x": np.array([[-2, 0, 4], [2, 3, 9]], np.float32)})
    spans = collect_statistics(net.graph(), samples, 0.0, silent).spans
    assert (spans["relu_out"].extreme, spans["relu_out"].typical) == ((0, 9), (1, 6.5))
    assert (spans["clip_out"].extreme, spans["clip_out"].typical) == ((1, 6), (1.5, 5))
