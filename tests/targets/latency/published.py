"""Published timings, and the rates fitted to them. docs/reference/compiling.md has the sources."""

from dataclasses import dataclass, replace

from npu_workbench.analysis.cost.latency import Work
from npu_workbench.placement.verdicts import Placement
from tests.targets.latency import networks as n


@dataclass(frozen=True)
class Row:
    network: str
    """Rows of one network are left out of the fit together."""
    case: str
    works: list[Work]
    seconds: float


@dataclass(frozen=True)
class Study:
    targets: tuple[str, ...]
    terms: dict[str, tuple[str, ...]]
    """The fields of Rates that are fitted, by the field of Timing that holds them."""
    rows: list[Row]


def on_cpu(net):
    return [replace(work, placement=Placement.FALLBACK) for work in net.works]


def on_f28_npu(net):
    """TI's compiler gives this device's dense layers to its software library."""
    return [replace(w, placement=Placement.SOFTWARE) if w.is_dense else w for w in net.works]


def from_float(values, works):
    return [Work(placement=Placement.SOFTWARE, outputs=values, is_conversion=True), *works]


def cpu_and_npu(network, net, cpu, npu, unit, case="", placed=lambda net: net.works):
    return [
        Row(network, f"{case} CPU".strip(), on_cpu(net), cpu * unit),
        Row(network, f"{case} NPU".strip(), placed(net), npu * unit),
    ]


def f28p55x_rows():
    cycle, rows = 1 / 150e6, []
    for network, case, net, cpu, npu, unit in (
        ("CLS_1k", "arc fault", n.cls_1k(1, 256, 2), 1_728_102, 147_650, cycle),
        ("CLS_1k", "waveforms", n.cls_1k(1, 256, 3), 1_766_215, 145_824, cycle),
        ("CLS_1k", "blower", n.cls_1k(3, 128, 2), 1_003_725, 97_055, cycle),
        ("CLS_1k", "motor", n.cls_1k(3, 128, 6), 1_004_648, 99_955, cycle),
        ("CLS_1k", "gas", n.cls_1k(10, 64, 6), 665_234, 80_339, cycle),
        ("REGR_10k", "", n.regr_10k(), 765_682, 110_248, cycle),
        ("Sine, width 16", "", n.sine(16), 22.3, 25.2, 1e-6),
        ("Sine, width 64", "", n.sine(64), 270.6, 214.6, 1e-6),
        ("Sine, width 128", "", n.sine(128), 1012, 711.6, 1e-6),
    ):
        rows += cpu_and_npu(network, net, cpu, npu, unit, case, on_f28_npu)
    for widths, cycles in (((16, 32, 32), 1_642_600), ((8, 16, 16), 736_300)):
        works = from_float(1024, on_f28_npu(n.digits(*widths)))
        rows.append(Row("Digits", f"{widths} NPU", works, cycles * cycle))
    net = n.sine_as_convolutions()
    works = from_float(10, [on_cpu(net)[0], net.works[1], on_cpu(net)[2]])
    return [*rows, Row("Sine as 1×1 convolutions", "NPU", works, 95_640 * cycle)]


def mspm0g5187_rows():
    return [
        *cpu_and_npu("CLS_13k", n.cls_13k(), 54.06, 5.84, 1e-3),
        *cpu_and_npu("LeNet-5", n.lenet(), 89.81, 6.05, 1e-3),
        *cpu_and_npu("64×1 filter", n.long_filter(4, 1), 16.824, 0.566, 1e-3, "4 channels"),
        *cpu_and_npu("64×1 filter", n.long_filter(4, 4), 4.304, 0.185, 1e-3, "stride 4"),
        *cpu_and_npu("64×1 filter", n.long_filter(8, 1), 36.713, 0.967, 1e-3, "8 channels"),
        *cpu_and_npu("Dense 64→64", n.Sketch(64).dense(64), 0.830, 0.195, 1e-3),
    ]


def am13e2_rows():
    return [
        *cpu_and_npu("occ_cnn_500", n.totals_only(11_328), 0.499, 0.107, 1e-3),
        *cpu_and_npu("occ_cnn_2k", n.totals_only(33_856), 1.376, 0.205, 1e-3),
        *cpu_and_npu("occ_cnn_8k", n.totals_only(157_824), 5.544, 0.630, 1e-3),
        Row("occ_cnn_30k", "CPU", on_cpu(n.totals_only(610_560)), 22.91e-3),
    ]


TIDL_MILLISECONDS = {
    "ResNet-18": (
        n.resnet18(),
        {"am67a": 9.34, "am62a": 9.6, "tda4vm": 2.65, "am68a": 2.58, "am69a": 2.6},
    ),
    "MobileNetV1": (
        n.mobilenet_v1(),
        {"am67a": 3.9, "am62a": 3.9, "tda4vm": 1.8, "am68a": 1.72, "am69a": 1.65},
    ),
    "SSD-MobileNetV2": (
        n.ssd_mobilenet_v2(),
        {"am67a": 19.05, "am62a": 21.3, "tda4vm": 6.57, "am68a": 6.91, "am69a": 6.99},
    ),
    "YOLOX-nano-lite": (n.yolox_lite(416, 16), {"am62a": 10.9, "am68a": 5.13}),
    "YOLOX-s-lite": (n.yolox_lite(640, 32), {"am62a": 40.4, "am68a": 13.36}),
    "47 small layers": (n.small_layers(47), {"am67a": 1.69}),
}


def tidl_study(*socs):
    rows = [
        Row(network, soc.upper(), net.works, times[soc] / 1000)
        for network, (net, times) in TIDL_MILLISECONDS.items()
        for soc in socs
        if soc in times
    ]
    return Study(socs, {"accelerator": ("layer", "mac", "weight", "output")}, rows)


STUDIES = (
    Study(
        ("f28p55x",),
        {
            "accelerator": ("layer", "mac", "output"),
            "cpu": ("mac", "output"),
            "library": ("layer", "mac"),
        },
        f28p55x_rows(),
    ),
    Study(
        ("mspm0g5187",),
        {"accelerator": ("layer", "mac", "weight"), "cpu": ("mac", "output")},
        mspm0g5187_rows(),
    ),
    Study(("am13e2",), {"accelerator": ("start", "mac"), "cpu": ("mac",)}, am13e2_rows()),
    tidl_study("am67a", "am62a"),
    tidl_study("tda4vm", "am68a", "am69a"),
)

ARM_NETWORKS = {
    "SqueezeNet 1.1": n.squeezenet(),
    "MobileNetV1": n.mobilenet_v1(),
    "MobileNetV2": n.mobilenet_v2(),
    "ResNet-18": n.resnet18(),
    "ResNet-50": n.resnet50(),
}
FOUR_A53 = {
    "Snapdragon 410": (1.2, (68.10, 90.03, 82.00, 144.99, 393.71)),
    "Raspberry Pi 3 B+": (1.4, (85.22, 108.66, 111.68, 271.93, 587.42)),
    "RK3399": (1.5, (48.24, 65.68, 53.87, 117.00, 298.03)),
    "H616": (1.5, (78.99, 109.99, 100.91, 255.00, 576.17)),
    "RDK X3": (1.5, (50.08, 68.63, 59.20, 117.03, 308.03)),
    "RK3328": (1.3, (62.49, 84.52, 74.17, 172.56, 388.56)),
}
"""From ncnn's benchmark, in float32: each board's gigahertz, and milliseconds by network."""
TWO_A72 = {
    "RK3399": (1.8, (43.97, 65.14, 51.75, 112.37, 293.08)),
    "Orange Pi 4 LTS": (1.8, (46.15, 69.92, 58.08, 118.49, 308.88)),
}


def arm_study(boards, gigahertz, *socs):
    rows = [
        Row(network, board, on_cpu(net), time / 1000 * clock / gigahertz)
        for board, (clock, times) in boards.items()
        for (network, net), time in zip(ARM_NETWORKS.items(), times, strict=True)
    ]
    return Study(socs, {"float_cpu": ("mac", "output")}, rows)


ARM_STUDIES = {
    "Cortex-A53": arm_study(FOUR_A53, 1.4, "am67a", "am62a"),
    "Cortex-A72": arm_study(TWO_A72, 2.0, "tda4vm", "am68a", "am69a"),
}
