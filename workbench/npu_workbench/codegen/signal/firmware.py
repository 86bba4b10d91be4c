"""The firmware that goes beside the generated C. docs/reference/compiling.md describes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.codegen.signal.features import score_count
from npu_workbench.codegen.signal.wiring import Slot, Wiring, flattened
from npu_workbench.codegen.sources import GeneratedC
from npu_workbench.codegen.syntax import string_literal
from npu_workbench.codegen.templates import render
from npu_workbench.data.features.plan import SignalPlan
from npu_workbench.data.features.stream import continuation
from npu_workbench.program.program import Program, program_hash
from npu_workbench_resources import FOLDER

FIRMWARE_FOLDER = "firmware"
_PORTS = ("host", "mps2-an386")
_CHAIN = ("signal_chain.c", "workbench_link.c", "network.c")
# A fused multiply-add would round otherwise than the emulator does.
_FLAGS = ("-std=c99", "-O2", "-ffp-contract=off", "-I.", "-I../c")
_PUSHED_VALUES = 256
"""That a request may always hold. It may hold more where the buffer for inputs is larger."""

Span = tuple[float, float]


@dataclass(frozen=True)
class FirmwareBuild:
    """How a port is built, from within the firmware's folder."""

    compiler: str
    arguments: tuple[str, ...]
    product: str

    def after_compiler(self, wiring: Wiring) -> list[str]:
        return [*_FLAGS, *wiring.sources, "stimulus.c", *self.arguments, "-lm", "-o", self.product]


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


@dataclass(frozen=True, eq=False)
class Playback:
    """What a port without a sensor plays in a loop, and what one with a sensor replaces."""

    driven: str
    """The input that the signal goes to."""
    feeds: Sequence[Arrays]
    windows: Sequence[Array]
    """The raw samples that the driven input was made of, if there are any."""
    rate: float
    """Inferences a second."""
    signal_span: Span
    """What an ADC's range stands for."""
    result_span: Span | None
    """What a DAC's does, if the project says."""


def wiring_of(code: GeneratedC, plan: SignalPlan | None) -> Wiring:
    parts = ("nn", "features", "stream") if plan else ("nn",)
    sources = (*_CHAIN, *(f"../c/{code.module}_{part}.c" for part in parts))
    return Wiring(code.module, code.schedule, sources)


def firmware_files(
    program: Program,
    wiring: Wiring,
    plan: SignalPlan | None,
    playback: Playback,
    port: Mapping[str, str],
) -> dict[str, str]:
    """ASCII text by relative path. `port` holds the files for the target's own chip."""
    driven, scores = wiring.inputs[playback.driven], score_count(wiring.schedule)
    decides = bool(plan and plan.decision and scores)
    pushed = max(_PUSHED_VALUES, driven.size)
    result_span = (-1.0, max(scores - 1, 1)) if decides else playback.result_span
    values = {
        "wiring": wiring,
        "plan": plan,
        "hash": program_hash(program),
        "rate": playback.rate,
        "hop": plan.hop if plan else driven.size,
        "most_pushed": max(pushed // plan.channels, 1) if plan else 0,
        "driven": driven,
        "resting": _resting(program, wiring, playback),
        "state": program.state,
        "decides": decides,
        "signals": _signals(program, wiring) + [('"decision"', "WB_OTHER", 1)] * decides,
        "signal_span": playback.signal_span,
        "result_span": result_span or _output_span(wiring),
        "ports": sorted({name.partition("/")[0] for name in port}),
        "commands": [[b.compiler, *b.after_compiler(wiring)] for b in (HOST_BUILD, QEMU_BUILD)],
        **_stored(program, plan, playback),
    }
    names = ("network.h", "network.c", "stimulus.c", "README.md")
    files = {name: render(f"firmware/{name}", **values) for name in names}
    files |= {name.partition("/")[2]: text for name, text in resource_files("chain").items()}
    for folder in _PORTS:
        files |= resource_files(folder)
    return files | dict(port)


def resource_files(folder: str) -> dict[str, str]:
    paths = sorted((FOLDER / FIRMWARE_FOLDER / folder).iterdir())
    return {f"{folder}/{path.name}": path.read_text(encoding="ascii") for path in paths}


def _signals(program: Program, wiring: Wiring) -> list[tuple[str, str, int]]:
    state = {wire.output for wire in program.state}

    def role(slot: Slot) -> str:
        is_vector = sum(size != 1 for size in slot.port.buffer.shape) == 1
        return "WB_SCORE" if is_vector and slot.port.buffer.name not in state else "WB_OUTPUT"

    inputs = [(string_literal(name), "WB_INPUT", slot.size) for name, slot in wiring.inputs.items()]
    return inputs + [(string_literal(n), role(s), s.size) for n, s in wiring.outputs.items()]


def _resting(
    program: Program, wiring: Wiring, playback: Playback
) -> list[tuple[Slot, list[float]]]:
    """The inputs that neither the signal nor state fills keep their first values."""
    filled = {playback.driven, *(wire.input for wire in program.state)}
    resting = []
    for name, slot in wiring.inputs.items():
        if name not in filled:
            values = flattened(playback.feeds[0], [name])
            resting.append((slot, (values if np.ptp(values) else values[:1]).tolist()))
    return resting


def _stored(program: Program, plan: SignalPlan | None, playback: Playback) -> dict[str, object]:
    if not (plan and playback.windows):
        rows = [flattened(feed, program.inputs) for feed in playback.feeds]
        return {"stored": np.concatenate(rows).tolist(), "restarts": []}
    stored: list[float] = []
    restarts, earlier = [], None
    for window in playback.windows:
        if (samples := continuation(plan, earlier, window)) is None:
            restarts.append(len(stored))
        stored += (window if samples is None else samples).astype(float).ravel().tolist()
        earlier = window
    return {"stored": stored, "restarts": restarts}


def _output_span(wiring: Wiring) -> Span:
    """All that the first output's integers can stand for."""
    first = wiring.schedule.exits[0]
    encoding = first.quantized.buffer.encoding
    return (0.0, 1.0) if first.is_softmax or encoding is None else encoding.span
