"""The engines by name. Naming one costs no import of onnx."""

from collections.abc import Callable
from pkgutil import resolve_name

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.program.program import Program

Engine = Callable[[Arrays], dict[str, Array]]

ENGINES = {
    "emulator": "npu_workbench.engines.emulator:Emulator",
    "reference": "npu_workbench.engines.reference:Reference",
    "c": "npu_workbench.codegen.host:CEngine",
}
VENDOR_ENGINE = "vendor"
"""It runs a target's hand-off rather than the program, and so is started by the compiler."""


def start_engine(name: str, program: Program) -> Engine:
    engine: Engine = resolve_name(ENGINES[name])(program)
    return engine
