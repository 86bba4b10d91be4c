"""The processors that run the generated C and nothing else."""

from npu_workbench.analysis.memory import Capacity
from npu_workbench.targets.c_settings import tuned_c
from npu_workbench.targets.cpu.placing import BOOK, place
from npu_workbench.targets.cpu.scheme import QUANTIZATION_OPTIONS, cpu_scheme
from npu_workbench.targets.memory import MEMORY_OPTIONS
from npu_workbench.targets.target import Target

CPU_TARGETS = (
    Target(
        name="cortex-m4",
        title="Arm Cortex-M4",
        family="Plain CPU",
        accelerator="none",
        cpu="Arm Cortex-M4",
        options=(*QUANTIZATION_OPTIONS, *MEMORY_OPTIONS),
        place=place,
        scheme=cpu_scheme,
        emulation_basis="The emulator runs the same integer program as the generated C. "
        "It has not been compared with a board.",
        rules=BOOK,
        c_options=tuned_c,
        memory=Capacity(),
    ),
)
