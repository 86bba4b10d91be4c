"""Build generated C with this computer's compiler, and run it in a process of its own."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from math import prod
from pathlib import Path

import numpy as np

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.base.errors import InputError, file_access
from npu_workbench.base.installation import NO_CONSOLE, how_to_install
from npu_workbench.codegen.options import COptions
from npu_workbench.codegen.sources import GeneratedC, generate_c
from npu_workbench.codegen.syntax import C_TYPES
from npu_workbench.codegen.templates import render
from npu_workbench.program.program import Program

_FLAGS = ("-std=c99", "-O2")
_EXECUTABLE = "program.exe" if os.name == "nt" else "program"
_LONGEST_LOG = 4000


class NoCompiler(InputError):
    """Nothing was built, so nothing is known about the C."""


class CFailure(InputError):
    """The C did not build, or did not run to a good end. The message holds the tool's words."""


def find_compiler() -> list[str]:
    """The command that compiles C here."""
    if chosen := os.environ.get("CC", "").strip():
        name, *arguments = [chosen] if shutil.which(chosen) else _words("CC")
        if not (path := shutil.which(name)):
            raise NoCompiler(f"CC is set to '{chosen}', and there is no such program.")
        return [str(Path(path).absolute()), *arguments]
    for name in ("cc", "gcc", "clang"):
        if path := shutil.which(name):
            return [path]
    if find_spec("ziglang"):
        return [sys.executable, "-m", "ziglang", "cc"]
    raise NoCompiler(
        "There is no C compiler: CC is not set, and cc, gcc and clang are not on the PATH. "
        f"Install one of them, or Zig, which is one too. {how_to_install('cc')}"
    )


class HostProgram:
    """An executable in a temporary folder that lasts as long as this object."""

    def __init__(self, files: Mapping[str, str], sources: Sequence[str]) -> None:
        command = [*find_compiler(), *_FLAGS, *_words("CFLAGS"), *sources, "-o", _EXECUTABLE, "-lm"]
        self.folder = Path(tempfile.mkdtemp(prefix="npu-workbench-c-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        with file_access("write", self.folder):
            for name, text in files.items():
                (self.folder / name).write_text(text, encoding="ascii")
        self._call(command, "The C compiler")

    def run(self) -> str:
        """Returns what it printed."""
        return self._call([str(self.folder / _EXECUTABLE)], "The generated C")

    def _call(self, command: Sequence[str], subject: str) -> str:
        with file_access("run", Path(command[0])):
            done = subprocess.run(
                command,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                creationflags=NO_CONSOLE,
            )
        if done.returncode:
            log = done.stdout[:_LONGEST_LOG].strip()
            raise CFailure(f"{subject} ended with status {done.returncode}.\n{log}")
        return done.stdout


def run_self_test(generated: GeneratedC) -> str:
    """Returns the verdict of a self-test that passes. Raises NoCompiler or CFailure otherwise."""
    return HostProgram(generated.files, [*generated.library, generated.self_test]).run().strip()


class CEngine:
    """Gives a program's outputs by running its C."""

    def __init__(
        self, program: Program, options: COptions | None = None, labels: Sequence[str] = ()
    ) -> None:
        generated = generate_c(program, options or COptions(), labels=labels)
        self._inputs = program.input_buffers
        self._outputs = [program.buffers[name] for name in dict.fromkeys(program.outputs)]
        ports = [(C_TYPES[b.dtype].name, prod(b.shape)) for b in self._inputs + self._outputs]
        driver = render("host.c", module=generated.module, ports=ports, inputs=len(self._inputs))
        files = generated.files | {"host.c": driver}
        self._executable = HostProgram(files, [*generated.library, "host.c"])

    def __call__(self, inputs: Arrays) -> dict[str, Array]:
        folder = self._executable.folder
        with file_access("write", folder), (folder / "inputs.bin").open("wb") as file:
            for buffer in self._inputs:
                inputs[buffer.name].astype(buffer.dtype).tofile(file)
        self._executable.run()
        with (folder / "outputs.bin").open("rb") as file:
            return {
                b.name: np.fromfile(file, b.dtype, prod(b.shape)).reshape(b.shape)
                for b in self._outputs
            }


def _words(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""), posix=os.name != "nt")
    except ValueError as error:
        raise InputError(f"The environment variable {variable} cannot be read: {error}.") from error
