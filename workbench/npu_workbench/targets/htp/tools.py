"""Qualcomm's compiler and emulator, each in a process of its own."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.base.errors import InputError, TargetUnavailable
from npu_workbench.base.installation import how_to_install
from npu_workbench.targets.htp import library
from npu_workbench.targets.htp.library import CONTEXT_BINARIES, CONTEXT_MODEL, Assignment
from npu_workbench.targets.htp.process import LibraryError, Process
from npu_workbench.targets.htp.scheme import COMPILE_SECONDS
from npu_workbench.targets.htp.socs import HtpSoc


@dataclass(frozen=True)
class Compiled:
    assignment: Assignment
    files: Mapping[str, bytes]
    """The context model and its binaries. There are none if the HTP took no node."""


def require_library() -> None:
    if find_spec("onnxruntime_qnn") is None:
        raise TargetUnavailable(
            "The HTP targets need Qualcomm's compiler, which has its own licence and runs on "
            f"Linux and Windows. {how_to_install('qnn')}"
        )


def compile_for(soc: HtpSoc, model: bytes, seconds: int) -> Compiled:
    require_library()
    with closing(Process()) as process:
        (process.folder / library.MODEL).write_bytes(model)
        try:
            assignment = process.call(library.compile_model, soc.soc_model, seconds=seconds)
        except TimeoutError:
            raise LibraryError(
                f"Qualcomm's compiler was stopped after {seconds:,} s. "
                f"If the model is very large, raise {COMPILE_SECONDS.key}."
            ) from None
        if assignment is None:
            raise TargetUnavailable(
                f"Qualcomm's HTP backend did not start for the {soc.name}, so that every node "
                "would run on the CPU. Its installation may be damaged. "
                + how_to_install("qnn", "--force-reinstall")
            )
        binaries = sorted(process.folder.glob(CONTEXT_BINARIES))
        paths = [process.folder / CONTEXT_MODEL, *binaries] if binaries else []
        return Compiled(assignment, {path.name: path.read_bytes() for path in paths})


class QnnEmulator:
    """Runs the context binary on Qualcomm's emulator, and the nodes that fall back on the CPU."""

    def __init__(self, soc: HtpSoc, files: Mapping[str, bytes]) -> None:
        require_library()
        if CONTEXT_MODEL not in files:
            raise InputError("There is no context binary for Qualcomm's emulator to run.")
        self._soc, self._process = soc, Process()
        for name, content in files.items():
            (self._process.folder / name).write_bytes(content)

    def __call__(self, inputs: Arrays) -> dict[str, Array]:
        return self._process.call(library.emulate, self._soc.soc_model, dict(inputs))
