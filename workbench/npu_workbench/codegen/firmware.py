"""The firmware that goes beside the generated C. docs/boards.md describes it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.codegen.schedule import CPort
from npu_workbench.codegen.sources import GeneratedC
from npu_workbench.codegen.syntax import string_literal
from npu_workbench.codegen.templates import render
from npu_workbench.program.program import Program, program_hash
from npu_workbench_resources import FOLDER

FIRMWARE_FOLDER = "firmware"
_PORTS = ("host", "mps2-an386", "f28p55x")
_CHAIN = ("signal_chain.c", "workbench_link.c", "network.c", "stimulus.c")
# A fused multiply-add would round otherwise than the emulator does.
_FLAGS = ("-std=c99", "-O2", "-ffp-contract=off", "-I.", "-I../c")


@dataclass(frozen=True)
class FirmwareBuild:
    """How a port is built, from within the firmware's folder."""

    compiler: str
    arguments: tuple[str, ...]
    product: str

    def after_compiler(self, module: str) -> list[str]:
        return [*_FLAGS, *_CHAIN, f"../c/{module}_nn.c", *self.arguments, "-o", self.product]


HOST_BUILD = FirmwareBuild("cc", ("host/port.c",), "firmware.exe")
QEMU_BUILD = FirmwareBuild(
    "arm-none-eabi-gcc",
    (
        *("mps2-an386/port.c", "mps2-an386/board.c", "-Tmps2-an386/memory.ld", "-nostartfiles"),
        *("-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"),
        *("--specs=nano.specs", "--specs=nosys.specs", "-Wl,--gc-sections"),
    ),
    "firmware.elf",
)


@dataclass(frozen=True)
class _Slot:
    """A port's place in the chain's array of inputs, or of outputs."""

    name: str
    role: str
    start: int
    size: int


def firmware_files(
    program: Program,
    code: GeneratedC,
    stimulus: Iterable[Arrays],
    rate: float,
) -> dict[str, str]:
    """ASCII text by relative path."""
    schedule, state = code.schedule, {wire.input: wire.output for wire in program.state}
    inputs = _slots(schedule.inputs, ["WB_INPUT"] * len(schedule.inputs))
    roles = [_role(port, state) for port in schedule.outputs]
    outputs = _slots(schedule.outputs, roles)
    values = {
        "module": code.module,
        "schedule": schedule,
        "hash": program_hash(program),
        "rate": rate,
        "inputs": list(inputs.values()),
        "outputs": list(outputs.values()),
        "slots": {port.name: inputs[port.buffer.name] for port in schedule.inputs}
        | {port.name: outputs[port.buffer.name] for port in schedule.outputs},
        "state": [(inputs[name], outputs[source]) for name, source in state.items()],
        "stimulus": np.concatenate([flattened(feed, program.inputs) for feed in stimulus]).tolist(),
        "commands": [
            [build.compiler, *build.after_compiler(code.module)]
            for build in (HOST_BUILD, QEMU_BUILD)
        ],
    }
    names = ("network.h", "network.c", "stimulus.c", "README.md")
    files = {name: render(f"firmware/{name}", **values) for name in names}
    for folder in ("chain", *_PORTS):
        for path in sorted((FOLDER / "firmware" / folder).iterdir()):
            name = path.name if folder == "chain" else f"{folder}/{path.name}"
            files[name] = path.read_text(encoding="ascii")
    return files


def flattened(tensors: Arrays, names: Iterable[str]) -> Array:
    """The tensors side by side, as the firmware holds and sends them."""
    parts = [np.ravel(tensors[name]) for name in dict.fromkeys(names)]
    return np.concatenate(parts, dtype=np.float32)


def _slots(ports: Sequence[CPort], roles: Sequence[str]) -> dict[str, _Slot]:
    starts = accumulate((port.storage.count for port in ports), initial=0)
    return {
        port.buffer.name: _Slot(string_literal(port.buffer.name), role, start, port.storage.count)
        for port, role, start in zip(ports, roles, starts, strict=False)
    }


def _role(port: CPort, state: Mapping[str, str]) -> str:
    is_vector = sum(size != 1 for size in port.buffer.shape) == 1
    return "WB_SCORE" if is_vector and port.buffer.name not in state.values() else "WB_OUTPUT"
