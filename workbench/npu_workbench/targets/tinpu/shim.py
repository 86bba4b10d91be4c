"""Generated C that can stand in for the library from TI's compiler."""

from collections.abc import Callable
from dataclasses import replace

from npu_workbench.codegen.options import COptions, TvmShim
from npu_workbench.targets.options import Flag, Settings
from npu_workbench.targets.tinpu.scheme import OUTPUT_INT, SKIP_NORMALIZE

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
