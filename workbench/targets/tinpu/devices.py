"""The microcontrollers that have the NPU."""

from functools import partial

from npu_workbench.targets.target import Target
from npu_workbench.targets.tinpu.placing import place
from npu_workbench.targets.tinpu.scheme import tinpu_scheme

TINPU_TARGETS = (
    Target(
        name="f28p55x",
        title="TI F28P55x",
        family="TI MCU NPU",
        accelerator="NPU",
        cpu="C28x",
        options=(),
        place=partial(place, "f28p55x"),
        scheme=tinpu_scheme,
        emulation_basis="The emulator follows the NPU's documented integer arithmetic. "
        "It has not been compared with a board.",
        aliases=("f28p55", "f28p550sj"),
    ),
)
