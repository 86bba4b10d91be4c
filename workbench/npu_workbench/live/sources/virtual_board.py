"""The bundle's firmware, built and running without hardware, behind a loopback socket."""

import shutil
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from npu_workbench.base.errors import InputError, file_access
from npu_workbench.base.installation import NO_CONSOLE, module_command
from npu_workbench.base.progress import Aside, Step
from npu_workbench.codegen.host import CFailure, NoCompiler, find_compiler
from npu_workbench.codegen.signal.firmware import (
    FIRMWARE_FOLDER,
    HOST_BUILD,
    QEMU_BUILD,
    Playback,
    firmware_files,
    wiring_of,
)
from npu_workbench.compiler.bundle.manifest import C_FOLDER
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.compiler.stages.code import NoC
from npu_workbench.compiler.stages.firmware import first_samples, inferences_in
from npu_workbench.live.orders import Machine
from npu_workbench.live.sources import cable
from npu_workbench.live.sources.feeder import Feeder
from npu_workbench.project.project import Waveform

_STORED_VALUES = 2**16
_MOST_STORED_INFERENCES = 10_000
_LONGEST_LOG = 2000
_QEMU = "qemu-system-arm"
_QEMU_OPTIONS = (
    *("-M", "mps2-an386", "-nic", "none", "-display", "none", "-monitor", "none", "-no-reboot"),
    *("-chardev", "stdio,id=wire,signal=off", "-serial", "chardev:wire", "-kernel"),
)


class VirtualBoard:
    """Like a board on USB power, it starts afresh each time that it is connected."""

    def __init__(self, pipeline: Pipeline, machine: Machine = Machine.HOST) -> None:
        stimulus = pipeline.project.stimulus
        has_signal = pipeline.has_data or stimulus.data or stimulus.waveform is not Waveform.DATA
        self.feeder = Feeder(pipeline, stimulus) if has_signal else None
        """Without one, it plays random values."""
        folder = Path(tempfile.mkdtemp(prefix="npu-workbench-board-"))
        try:
            command = _build(pipeline, self.feeder, machine, folder)
            self._cable = subprocess.Popen(
                [*module_command(cable.__name__), folder, *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
                creationflags=NO_CONSOLE,
            )
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        self.url = f"socket://{cable.LOOPBACK}:{self._order('plug')}"

    def unplug(self) -> None:
        self._order("unplug")

    def plug_in(self) -> None:
        self._order("plug")

    def close(self) -> None:
        self._cable.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _order(self, order: str) -> int:
        assert self._cable.stdout
        with suppress(OSError, ValueError):
            print(order, file=self._cable.stdin, flush=True)
            return int(self._cable.stdout.readline())
        raise InputError("The virtual board has stopped. Start it again.")


def _build(pipeline: Pipeline, feeder: Feeder | None, machine: Machine, folder: Path) -> list[str]:
    """Returns the command that runs the firmware."""
    if machine is Machine.HOST:
        build, compiler, runner = HOST_BUILD, find_compiler(), []
    else:
        build, compiler = QEMU_BUILD, [_program(QEMU_BUILD.compiler)]
        runner = [_program(_QEMU), *_QEMU_OPTIONS]
    code = pipeline.code(has_self_test=False)
    if isinstance(code, NoC):
        raise InputError(f"A virtual board runs the generated C. {code.reason}")
    pipeline.report(Step(Aside.FIRMWARE, 0.0))
    program, plan = pipeline.program, pipeline.signal_plan
    wiring = wiring_of(code, plan)
    firmware = firmware_files(program, wiring, plan, _playback(pipeline, feeder), port={})
    parts = {C_FOLDER: code.files, FIRMWARE_FOLDER: firmware}
    with file_access("write", folder):
        for part, files in parts.items():
            for name, text in files.items():
                (folder / part / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / part / name).write_text(text, encoding="ascii")
    with file_access("run", Path(compiler[0])):
        done = subprocess.run(
            [*compiler, *build.after_compiler(wiring)],
            cwd=folder / FIRMWARE_FOLDER,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            creationflags=NO_CONSOLE,
        )
    if done.returncode:
        raise CFailure(f"The firmware did not build.\n{done.stderr[:_LONGEST_LOG].strip()}")
    return [*runner, str(folder / FIRMWARE_FOLDER / build.product)]


def _program(name: str) -> str:
    if not (path := shutil.which(name)):
        raise NoCompiler(
            f"The Cortex-M4 board needs {QEMU_BUILD.compiler} and {_QEMU}, and {name} is not on "
            "the PATH. Install it, or run the virtual board on this computer."
        )
    return path


def _playback(pipeline: Pipeline, feeder: Feeder | None) -> Playback:
    """What the emulator would be fed. The board plays it in a loop."""
    program, plan = pipeline.program, pipeline.signal_plan
    playback = first_samples(program, plan, pipeline.trial_samples, pipeline.project.stimulus)
    if feeder is None:
        return playback
    count = feeder.period(
        min(inferences_in(_STORED_VALUES, program, plan), _MOST_STORED_INFERENCES)
    )
    batch = feeder.take(count)
    rows = feeder.rows(batch)
    feeds = [{name: values[index] for name, values in rows.items()} for index in range(count)]
    windows = list(batch.windows) if feeder.plan else []
    return replace(playback, feeds=feeds, windows=windows, rate=feeder.rate)
