"""The processors that run the generated C and nothing else."""

from npu_workbench.analysis.cost.memory import Capacity
from npu_workbench.quantize.scheme import REFINING, Calibration, Scheme, always
from npu_workbench.settings.options import REFINE, Settings
from npu_workbench.targets.cpu.placement import BOOK, place
from npu_workbench.targets.settings import MEMORY_OPTIONS, tuned_c
from npu_workbench.targets.target import Device, Numerics, Placer, Target
from npu_workbench.tasks.tail import QUANTIZE_TAIL

QUANTIZATION_OPTIONS = (REFINE,)


def cpu_scheme(settings: Settings) -> Scheme:
    return Scheme(
        multiplier_bits=31,
        per_channel=True,
        calibration=REFINING if REFINE.of(settings) else Calibration(),
        always_signed=True,
        normalisation_bits=24,
        takes_zero_points=always,
        fuses=always,
        widens_itself=True,
    )


CPU_TARGETS = (
    Target(
        name="cortex-m4",
        title="Arm Cortex-M4",
        family="Plain CPU",
        options=(*QUANTIZATION_OPTIONS, QUANTIZE_TAIL, *MEMORY_OPTIONS),
        placer=Placer(place, rules=BOOK),
        numerics=Numerics(
            cpu_scheme,
            basis="The emulator runs the same integer program as the generated C. "
            "It has not been compared with a board.",
            widens_tail=True,
        ),
        device=Device(
            accelerator="none", cpu="Arm Cortex-M4", memory=Capacity(), c_options=tuned_c
        ),
    ),
)
