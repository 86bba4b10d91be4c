"""The microcontrollers that have the NPU."""

from collections.abc import Callable
from functools import partial

from npu_workbench.analysis.latency import Timing
from npu_workbench.analysis.memory import Capacity, Unit
from npu_workbench.codegen.options import COptions
from npu_workbench.targets.c_settings import portable_c, tuned_c
from npu_workbench.targets.handoff import HandOff, Handover
from npu_workbench.targets.memory import KIB, MEMORY_OPTIONS
from npu_workbench.targets.options import Settings
from npu_workbench.targets.target import Target
from npu_workbench.targets.tinpu.book import BOOK
from npu_workbench.targets.tinpu.fixes import TINPU_FIXES
from npu_workbench.targets.tinpu.placing import place
from npu_workbench.targets.tinpu.results.reader import reader_for
from npu_workbench.targets.tinpu.scheme import QUANTIZATION_OPTIONS, tinpu_scheme
from npu_workbench.targets.tinpu.shim import TI_SHIM, with_shim
from npu_workbench.targets.tinpu.sites import TYPE
from npu_workbench.targets.tinpu.timing import AM13E2_TIMING, F28P55X_TIMING, MSPM0G5187_TIMING


def _hand_off(device: str, handover: Handover) -> HandOff:
    from npu_workbench.targets.tinpu.handoff import hand_off  # late, as it needs onnx

    return hand_off(device, handover)


def _device(
    name: str,
    title: str,
    cpu: str,
    memory: Capacity,
    timing: Timing,
    kernels: Callable[[Settings], COptions] = portable_c,
    aliases: tuple[str, ...] = (),
) -> Target:
    return Target(
        name=name,
        title=title,
        family="TI MCU NPU",
        accelerator="NPU",
        cpu=cpu,
        options=(TYPE, *QUANTIZATION_OPTIONS, TI_SHIM, *MEMORY_OPTIONS),
        place=partial(place, name),
        scheme=tinpu_scheme,
        emulation_basis="The emulator follows the NPU's documented integer arithmetic. "
        "It has not been compared with a board.",
        aliases=aliases,
        reader=reader_for(is_c28x=cpu == "C28x"),
        rules=BOOK,
        fixes=TINPU_FIXES,
        c_options=partial(with_shim, kernels),
        memory=memory,
        timing=timing,
        hand_off=partial(_hand_off, name),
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
    ),
)
