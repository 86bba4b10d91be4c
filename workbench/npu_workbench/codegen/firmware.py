from collections.abc import Iterable

from npu_workbench.base.arrays import Arrays
from npu_workbench.codegen.signal import firmware
from npu_workbench.codegen.sources import GeneratedC
from npu_workbench.program.program import Program

FIRMWARE_FOLDER = firmware.FIRMWARE_FOLDER


def firmware_files(
    program: Program, code: GeneratedC, stimulus: Iterable[Arrays], rate: float
) -> dict[str, str]:
    playback = firmware.Playback(program.inputs[0], list(stimulus), [], rate, (-1, 1), None)
    return firmware.firmware_files(program, firmware.wiring_of(code, None), None, playback, {})
