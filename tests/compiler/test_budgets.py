import pytest

from npu_workbench.compiler.budgeting import budgets_of
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.project.sources import open_source
from tests.codegen.toolchains import CORTEX_M4, call, require, write_files
from tests.support.nets import Net
from tests.support.projects import project_of
from tests.targets.latency import networks

FAST = {"accuracy_level": 0}


def cls_1k():
    """TI's classifier, as timed for arc faults."""
    net = Net((1, 1, 256, 1))
    for channels, taps in ((8, 5), (8, 5), (16, 3)):
        if channels == 16:
            net.add("MaxPool", kernel_shape=[3, 1], strides=[2, 1], pads=[1, 0, 1, 0])
        net.conv(channels, (taps, 1), pads=[taps // 2, 0] * 2)
        net.add("Relu")
    net.add("GlobalAveragePool")
    net.add("Flatten")
    net.dense(2)
    return net


def budgets(net, folder, target, settings=None):
    return budgets_of(Pipeline(project_of(net, folder, target, settings)))


@pytest.mark.parametrize("target", ["cortex-m4", "mspm0g5187"])
def test_memory_is_what_a_cross_compiler_allocates(tmp_path, target):
    require("arm-none-eabi-gcc", "arm-none-eabi-nm")
    pipeline = Pipeline(project_of(cls_1k(), tmp_path, target))
    write_files(tmp_path / "c", pipeline.code(has_self_test=False).files)
    call(tmp_path / "c", "arm-none-eabi-gcc", *CORTEX_M4, "-O0", "-c", "model_nn.c")
    listing = call(tmp_path / "c", "arm-none-eabi-nm", "-S", "--defined-only", "model_nn.o")
    symbols = [line.split() for line in listing.splitlines()]

    def size(kinds):
        return sum(int(size, 16) for _, size, kind, _ in symbols if kind.lower() in kinds)

    memory = budgets_of(pipeline).memory
    assert memory.ram.used == size("bd")
    # Each layer's description of itself is counted as code.
    assert 0.6 * size("r") < memory.flash.used <= size("r")


def test_the_c28x_counts_words_and_an_8_bit_value_takes_one(tmp_path):
    words = budgets(cls_1k(), tmp_path, "f28p55x").memory
    in_bytes = budgets(cls_1k(), tmp_path, "mspm0g5187").memory
    assert (words.unit, in_bytes.unit) == ("words", "bytes")
    assert words.ram.used == in_bytes.ram.used
    assert (words.flash.available, words.ram.available) == (1088 * 512, 133 * 512)
    assert max(moment.in_use for moment in words.moments) == 2 * 8 * 256 <= words.ram.used


def test_a_fallback_layer_keeps_float_weights(tmp_path):
    net = Net((1, 4, 8, 8))
    net.conv(8, name="first")
    net.conv(2, 1, name="second")
    memory = budgets(net, tmp_path, "am67a", FAST | {"deny_list:layer_name": "second"}).memory
    assert memory.flash.used == 8 * 4 * 3 * 3 + 4 * (2 * 8 + 2)
    assert memory.flash.available is None


def test_a_real_model_takes_the_time_of_the_sketch_that_the_fit_saw(tmp_path):
    project = project_of(cls_1k(), tmp_path, "f28p55x")
    conversion, *layers = budgets_of(Pipeline(project)).latency.layers
    timing = project.chip.device.timing
    sketched = [timing.cpu.cycles(work) / 150e6 for work in networks.cls_1k(1, 256, 2).works]
    assert [layer.cpu_seconds for layer in layers] == pytest.approx(sketched)
    assert conversion.seconds == pytest.approx(256 * 135 / 150e6)
    # C2000Ware gives 147,650 cycles.
    assert 150e6 * sum(layer.seconds for layer in layers) == pytest.approx(147_650, rel=0.25)


def test_a_layer_that_falls_back_costs_its_time_on_the_cpu_and_two_crossings(tmp_path):
    net = Net((1, 4, 8, 8))
    net.conv(8, name="first")
    net.add("MaxPool", kernel_shape=[5, 5], pads=[2] * 4, name="pool")
    net.conv(8, name="last")
    latency = budgets(net, tmp_path, "am67a", FAST).latency
    first, leaving, pool, entering, _ = latency.layers
    assert leaving.name == "From the accelerator: first_out"
    assert entering.name == "To the accelerator: pool_out"
    assert pool.seconds == pool.cpu_seconds == pytest.approx(8 * 6 * 6 * 7.88e-9)
    assert leaving.seconds == pytest.approx(37e-6 + pool.seconds)
    assert (leaving.cpu_seconds, latency.untimed) == (0, 0)
    assert first.cpu_seconds > 0


def test_a_16_bit_layer_takes_up_to_four_times_as_long(tmp_path):
    net = Net((1, 64, 32, 32))
    net.conv(64)
    net.conv(64, name="wide")
    narrow = budgets(net, tmp_path, "am67a", FAST).latency
    listed = FAST | {"advanced_options:params_16bit_names_list": "wide"}
    wide = budgets(net, tmp_path, "am67a", listed).latency
    assert wide.layers[0].seconds == narrow.layers[0].seconds
    assert 2 < wide.layers[1].seconds / narrow.layers[1].seconds < 4
    assert not wide.untimed
    assert "At 16 bits" in " ".join(wide.notes)


@pytest.mark.parametrize("target", ["enpu-v5", "enpu-v6", "cortex-m4"])
def test_no_latency_is_made_up(target):
    assert budgets_of(Pipeline(open_source("example:sine", target))).latency is None
