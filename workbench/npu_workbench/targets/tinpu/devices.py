"""The microcontrollers that have the NPU."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product

from npu_workbench.analysis.cost.latency import Error, Rates, Timing
from npu_workbench.analysis.cost.memory import Capacity, Unit
from npu_workbench.codegen.options import COptions, TvmShim
from npu_workbench.codegen.signal.wiring import Wiring
from npu_workbench.model.rewrites.cascade import Pool
from npu_workbench.model.rewrites.channels import PadChannels
from npu_workbench.model.rewrites.convolutions import LowerStride, SubsampleFirst
from npu_workbench.model.rewrites.dense import DenseAsConv
from npu_workbench.model.rewrites.kernels import FillDilation
from npu_workbench.model.rewrites.pools import PoolCascade
from npu_workbench.model.rewrites.rewrite import Rewrite
from npu_workbench.settings.options import Flag, Settings
from npu_workbench.targets.settings import KIB, MEMORY_OPTIONS, portable_c, tuned_c
from npu_workbench.targets.target import Device, Numerics, Placer, Target, VendorTools
from npu_workbench.targets.tinpu.placement import BOOK, place
from npu_workbench.targets.tinpu.results.reader import reader_for
from npu_workbench.targets.tinpu.scheme import (
    OUTPUT_INT,
    QUANTIZATION_OPTIONS,
    SKIP_NORMALIZE,
    tinpu_scheme,
)
from npu_workbench.targets.tinpu.sites import TYPE
from npu_workbench.targets.vendor.handoff import HandOff, Handover

_SUBJECT = "libraries from TI's compiler"
# One cycle for each instruction that tests/benchmarks/features.py counts.
_FEATURES_WITH_FPU = Rates(mac=7, output=34)
_FEATURES_WITHOUT_FPU = Rates(mac=102, output=2970)

F28P55X_TIMING = Timing(
    clock=150e6,
    accelerator=Rates(layer=8820, mac=0.714),
    cpu=Rates(mac=9.53, output=41.8),
    library=Rates(layer=621, mac=6.75),
    conversion=Rates(output=135),  # published as such, and not fitted
    features=_FEATURES_WITH_FPU,
    error=Error(median=0.21, worst_factor=2.4),
    fitted_macs=(288, 1_950_336),
    subject=_SUBJECT,
)
MSPM0G5187_TIMING = Timing(
    clock=80e6,
    accelerator=Rates(layer=3700, mac=0.640, weight=2.94),
    cpu=Rates(mac=12.8, output=458),
    features=_FEATURES_WITHOUT_FPU,
    error=Error(median=0.51, worst_factor=3.5),
    fitted_macs=(4096, 246_984),
    subject=_SUBJECT,
)
AM13E2_TIMING = Timing(
    clock=200e6,
    accelerator=Rates(start=13_600, mac=0.735),
    cpu=Rates(mac=7.76),
    features=_FEATURES_WITH_FPU,
    error=Error(median=0.15, worst_factor=1.2),
    fitted_macs=(11_328, 610_560),
    subject=f"one family of small 1-D CNNs in {_SUBJECT}",
)


_MAX_POOLS = tuple(
    Pool((side, side), (stride, stride)) for side in (3, 4, 2) for stride in range(1, side + 1)
)
_SUBSAMPLING = tuple(Pool((1, 1), strides) for strides in product(range(1, 5), repeat=2))

TINPU_FIXES: tuple[Rewrite, ...] = (
    DenseAsConv("dense-as-conv", "Write the dense layer as a 1×1 convolution"),
    PadChannels("pad-channels", "Pad the channels to a multiple of 4", 4),
    SubsampleFirst("subsample-first", "Give the stride to a 1×1 max pool ahead of the layer"),
    LowerStride("stride-as-pool", "Convolve at stride 1, then subsample", 1, _SUBSAMPLING),
    FillDilation("undilate", "Fill the gaps of the kernel with zeros", 7),
    PoolCascade("max-pools-of-4", "Use a cascade of max pools up to 4×4", "MaxPool", _MAX_POOLS),
)


TI_SHIM = Flag(
    key="ti_shim",
    label="TI's interface in the C",
    help="Adds tvmgen_default_run, so that firmware can switch between the generated C and "
    "TI's library.",
    default=False,
    affects_output=True,
)


def with_shim(c_options: Callable[[Settings], COptions], settings: Settings) -> COptions:
    shim = TvmShim(
        integer_input=SKIP_NORMALIZE.of(settings), integer_output=OUTPUT_INT.of(settings)
    )
    return replace(c_options(settings), shim=shim if TI_SHIM.of(settings) else None)


def _hand_off(device: str, handover: Handover) -> HandOff:
    from npu_workbench.targets.tinpu.handoff import hand_off  # late, as it needs onnx

    return hand_off(device, handover)


def _port(
    device: str, wiring: Wiring, settings: Settings, hand_off: HandOff | None
) -> dict[str, str]:
    from npu_workbench.targets.tinpu.ports import port_files  # late, as the window needs none of it

    return port_files(device, wiring, settings, hand_off)


def _device(
    name: str,
    title: str,
    cpu: str,
    memory: Capacity,
    timing: Timing,
    kernels: Callable[[Settings], COptions] = portable_c,
    aliases: tuple[str, ...] = (),
    has_port: bool = True,
) -> Target:
    return Target(
        name=name,
        title=title,
        family="TI MCU NPU",
        aliases=aliases,
        options=(TYPE, *QUANTIZATION_OPTIONS, TI_SHIM, *MEMORY_OPTIONS),
        placer=Placer(partial(place, name), rules=BOOK, fixes=TINPU_FIXES),
        numerics=Numerics(
            tinpu_scheme,
            basis="The emulator follows the NPU's documented integer arithmetic. "
            "It has not been compared with a board.",
        ),
        device=Device(
            accelerator="NPU",
            cpu=cpu,
            memory=memory,
            timing=timing,
            c_options=partial(with_shim, kernels),
            port=partial(_port, name) if has_port else None,
        ),
        vendor=VendorTools(
            hand_off=partial(_hand_off, name), reader=reader_for(is_c28x=cpu == "C28x")
        ),
    )


TINPU_TARGETS = (
    _device(
        "f28p55x",
        "TI F28P55x",
        "C28x",
        # The F28P550SJ's. The SG has 512 and 101 KiB.
        Capacity(flash=1088 * KIB, ram=133 * KIB, unit=Unit.WORDS),
        F28P55X_TIMING,
        aliases=("f28p55", "f28p550sj", "f28p550sg"),
    ),
    _device(
        "mspm0g5187",
        "TI MSPM0G5187",
        "Arm Cortex-M0+",
        Capacity(flash=128 * KIB, ram=32 * KIB),
        MSPM0G5187_TIMING,
    ),
    _device(
        "am13e2",
        "TI AM13E2",
        "Arm Cortex-M33",
        # One report gives 128 KiB of RAM, and another found 96 when linking.
        Capacity(flash=512 * KIB, ram=96 * KIB),
        AM13E2_TIMING,
        kernels=tuned_c,
        aliases=("am13e230",),
        has_port=False,
    ),
)
