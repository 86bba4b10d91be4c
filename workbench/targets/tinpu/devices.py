"""The microcontrollers that have the NPU."""

from functools import partial

from npu_workbench.targets.target import Target
from npu_workbench.targets.tinpu.book import BOOK
from npu_workbench.targets.tinpu.fixes import TINPU_FIXES
from npu_workbench.targets.tinpu.placing import place
from npu_workbench.targets.tinpu.scheme import QUANTIZATION_OPTIONS, tinpu_scheme
from npu_workbench.targets.tinpu.sites import TYPE


def _device(name: str, title: str, cpu: str, *aliases: str) -> Target:
    return Target(
        name=name,
        title=title,
        family="TI MCU NPU",
        accelerator="NPU",
        cpu=cpu,
        options=(TYPE, *QUANTIZATION_OPTIONS),
        place=partial(place, name),
        scheme=tinpu_scheme,
        emulation_basis="The emulator follows the NPU's documented integer arithmetic. "
        "It has not been compared with a board.",
        aliases=aliases,
        rules=BOOK,
        fixes=TINPU_FIXES,
    )


TINPU_TARGETS = (
    _device("f28p55x", "TI F28P55x", "C28x", "f28p55", "f28p550sj", "f28p550sg"),
    _device("mspm0g5187", "TI MSPM0G5187", "Arm Cortex-M0+"),
    _device("am13e2", "TI AM13E2", "Arm Cortex-M33", "am13e230"),
)
