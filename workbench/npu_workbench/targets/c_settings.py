"""The settings of the generated C, which every target has."""

from dataclasses import dataclass

from npu_workbench.codegen.options import COptions, check_module_name
from npu_workbench.targets.options import Choice, Option, Settings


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


GENERATE_C = Choice(
    key="generate_c",
    label="Generate C",
    help="A large model makes for C that takes long to write and to check, and that no "
    "microcontroller can hold.",
    default="auto",
    choices={"auto": "unless the model is large", "always": "", "never": ""},
    affects_output=True,
)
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
