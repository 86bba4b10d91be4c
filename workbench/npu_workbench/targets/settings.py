"""The settings of the generated C and of a microcontroller's memory."""

from dataclasses import dataclass, replace

from npu_workbench.analysis.cost.memory import Capacity
from npu_workbench.codegen.options import COptions, check_module_name
from npu_workbench.settings.options import Choice, Count, Option, Settings

GENERATE_C = Choice(
    key="generate_c",
    label="Generate C",
    help="A large model makes for C that takes long to write and to check, and that no "
    "microcontroller can hold.",
    default="auto",
    choices={"auto": "unless the model is large", "always": "", "never": ""},
    affects_output=True,
)
KIB = 1024


@dataclass(frozen=True, kw_only=True)
class ModuleName(Option[str]):
    @property
    def accepted(self) -> str:
        return "a name that C allows"

    def _convert(self, value: object) -> str | None:
        if not isinstance(value, str):
            return None
        check_module_name(name := value or self.default)
        return name


C_MODULE = ModuleName(
    key="c_module",
    label="C module name",
    help="Starts every public name and file name of the C, so that two models link together.",
    default=COptions.module,
    affects_output=True,
)
C_OPTIONS = (GENERATE_C, C_MODULE)


def portable_c(settings: Settings) -> COptions:
    return COptions(C_MODULE.of(settings))


def tuned_c(settings: Settings) -> COptions:
    """For Cortex-M cores with the DSP extension."""
    return COptions(C_MODULE.of(settings), tuned=True)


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
