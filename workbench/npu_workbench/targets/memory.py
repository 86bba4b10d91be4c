"""Settings that hold a model to less memory than its microcontroller has, or name how much."""

from dataclasses import replace

from npu_workbench.analysis.memory import Capacity
from npu_workbench.targets.options import Count, Settings

KIB = 1024


def _limit(key: str, memory: str) -> Count:
    return Count(
        key=key,
        label=f"{memory} for the model, KiB",
        help=f"The {memory} check holds the model to this. 0 takes all that the device has.",
        default=0,
        least=0,
        most=2**20,
        affects_output=True,
    )


FLASH_KIB = _limit("flash_kib", "Flash")
RAM_KIB = _limit("ram_kib", "RAM")
MEMORY_OPTIONS = (FLASH_KIB, RAM_KIB)


def allowed(capacity: Capacity, settings: Settings) -> Capacity:
    flash, ram = (KIB * option.of(settings) for option in MEMORY_OPTIONS)
    return replace(capacity, flash=flash or capacity.flash, ram=ram or capacity.ram)
