"""What can be chosen about the generated C."""

import re
from dataclasses import dataclass

from npu_workbench.base.errors import InputError


@dataclass(frozen=True)
class TvmShim:
    """The interface of a library from TI's compiler, and the options that it was built with."""

    module: str = "default"
    integer_input: bool = False
    """TI's skip_normalize."""
    integer_output: bool = False
    """TI's output_int."""

    def __post_init__(self) -> None:
        check_module_name(self.module)


@dataclass(frozen=True)
class COptions:
    module: str = "model"
    """Starts every public name and file name, so that two models link together."""
    tuned: bool = False
    """Use the kernels for Cortex-M cores with the DSP extension, where they apply."""
    shim: TvmShim | None = None

    def __post_init__(self) -> None:
        check_module_name(self.module)


def check_module_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,31}", name):
        raise InputError(
            f"{name!r} cannot name a C module. Use up to 32 of the letters A to Z, digits and "
            "underscores, and start with a letter."
        )
