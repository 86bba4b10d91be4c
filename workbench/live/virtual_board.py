"""The bundle's firmware, built and running without hardware, behind a loopback socket."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from math import prod
from pathlib import Path
from typing import Self

import numpy as np

from npu_workbench.arrays import Arrays
from npu_workbench.codegen.firmware import FIRMWARE_FOLDER, HOST_BUILD, QEMU_BUILD
from npu_workbench.codegen.host import CFailure, NoCompiler, find_compiler
from npu_workbench.compiler.bundle import C_FOLDER
from npu_workbench.compiler.firmware import firmware_of, inferences_in
from npu_workbench.compiler.generating import NoC, generate, trial_samples
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.errors import InputError, file_access
from npu_workbench.installation import module_command
from npu_workbench.live import cable
from npu_workbench.live.generator import generate as waveform
from npu_workbench.live.link import Link
from npu_workbench.live.machines import Machine
from npu_workbench.live.ports import USUAL_BAUD
from npu_workbench.live.protocols.workbench import WorkbenchDecoder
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
        folder = Path(tempfile.mkdtemp(prefix="npu-workbench-board-"))
        try:
            command = _build(pipeline, machine, folder)
            self._cable = subprocess.Popen(
                [*module_command(cable.__name__), folder, *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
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


class VirtualLink(Link):
    """A source that has a virtual board of its own, and takes it along when it closes."""

    def __init__(self, pipeline: Pipeline, machine: Machine = Machine.HOST) -> None:
        self.board = VirtualBoard(pipeline, machine)
        super().__init__(self.board.url, USUAL_BAUD, WorkbenchDecoder())

    def close(self) -> None:
        super().close()
        self.board.close()


def _build(pipeline: Pipeline, machine: Machine, folder: Path) -> list[str]:
    """Returns the command that runs the firmware."""
    if machine is Machine.HOST:
        build, compiler, runner = HOST_BUILD, find_compiler(), []
    else:
        build, compiler = QEMU_BUILD, [_program(QEMU_BUILD.compiler)]
        runner = [_program(_QEMU), *_QEMU_OPTIONS]
    code = generate(pipeline, has_self_test=False)
    if isinstance(code, NoC):
        raise InputError(f"A virtual board runs the generated C. {code.reason}")
    parts = {
        C_FOLDER: code.files,
        FIRMWARE_FOLDER: firmware_of(pipeline, code, _stimulus(pipeline)),
    }
    with file_access("write", folder):
        for part, files in parts.items():
            for name, text in files.items():
                (folder / part / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / part / name).write_text(text, encoding="ascii")
    with file_access("run", Path(compiler[0])):
        done = subprocess.run(
            [*compiler, *build.after_compiler(code.module)],
            cwd=folder / FIRMWARE_FOLDER,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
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


def _stimulus(pipeline: Pipeline) -> Iterator[Arrays]:
    """The board plays these in a loop. A waveform drives the first input, and data the others."""
    stimulus, program = pipeline.project.stimulus, pipeline.program
    most = min(inferences_in(_STORED_VALUES, program), _MOST_STORED_INFERENCES)
    first, *others = program.input_buffers
    if stimulus.waveform is Waveform.DATA:
        yield from trial_samples(pipeline).first(most).feeds(program.input_buffers)
        return
    cycles = Fraction(stimulus.frequency / stimulus.rate).limit_denominator(most)
    is_periodic = stimulus.waveform is not Waveform.NOISE and cycles > 0
    count, size = cycles.denominator if is_periodic else most, prod(first.shape)
    times = np.arange(count * size) / (size * stimulus.rate)
    values = waveform(stimulus, times, np.random.default_rng(0))
    is_whole = np.dtype(first.dtype).kind in "iu"
    limits = np.iinfo(first.dtype) if is_whole else np.finfo(np.float32)
    values = np.clip(np.rint(values) if is_whole else values, float(limits.min), float(limits.max))
    samples = trial_samples(pipeline) if others else None
    for index, row in enumerate(values.reshape(count, size)):
        rest = samples.feed(index % len(samples), others) if samples else {}
        yield {first.name: row, **rest}
