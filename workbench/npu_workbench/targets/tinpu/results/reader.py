"""Read the compiler's log and header, together or alone."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from npu_workbench.placement.verdicts import Placement
from npu_workbench.targets.tinpu.results.header import MODE, is_soft, read_header
from npu_workbench.targets.tinpu.results.report import has_report, read_report
from npu_workbench.targets.tinpu.sites import TYPE, sites_of
from npu_workbench.targets.vendor.readback import (
    FileKind,
    Observation,
    Reader,
    ResultFile,
    Subject,
    VendorResults,
    find_results,
    has_content,
)

_ACCEPTS = "the log of TI's compiler, its tvmgen header, or the folder that holds them"

_LOG = FileKind(
    "compile log",
    ("*.log",),
    re.compile(r"ti_mcu_nnc|ti-npu|TI-NPU|TI NPU Offloading Report|TI Model Library"),
)
_HEADER = FileKind("header", ("tvmgen_*.h",), MODE)
_SIZE = re.compile(r"\b(Code|RO Data|RW Data): +([0-9][0-9,]*) (\w+)")


def reader_for(is_c28x: bool) -> Reader:
    return Reader(_ACCEPTS, partial(_read, is_c28x))


def _read(is_c28x: bool, paths: Sequence[Path], subject: Subject) -> VendorResults:
    found = find_results(paths, (_LOG, _HEADER), _ACCEPTS)
    log, header = (next(iter(found[kind]), None) for kind in (_LOG, _HEADER))
    reading = VendorResults([file.path for file in (log, header) if file])
    if header:
        read_header(header, subject, reading)
    if is_soft(header) if header else log and "type=soft" in log.text:
        _read_soft_build(subject, reading)
    else:
        _read_hard_build(log, subject, is_c28x, reading)
    if log:
        _read_sizes(log, is_c28x, reading)
    _check_library(header or log, reading)
    return reading


def _read_soft_build(subject: Subject, reading: VendorResults) -> None:
    """Such a build has no report, so all that it tells is that the NPU is unused."""
    reading.facts["Built for"] = "the CPU only"
    in_library = Observation(Placement.SOFTWARE, "The library was built for the CPU only.")
    for node, verdict in subject.predicted.items():
        if verdict.placement in (Placement.ACCELERATOR, Placement.SOFTWARE):
            reading.observed[node] = in_library
    if TYPE.of(subject.settings) != "soft":
        reading.fail(
            "This is a soft build: the library never uses the NPU. ModelMaker changes type=hard "
            "to soft without a word unless its configuration has 'quantization: 2' under training."
        )


def _read_hard_build(
    log: ResultFile | None, subject: Subject, is_c28x: bool, reading: VendorResults
) -> None:
    if TYPE.of(subject.settings) == "soft":
        reading.warn(f"The project has {TYPE.key}=soft, but this is no soft build.")
    if log:
        read_report(log, sites_of(subject.candidate), subject, is_c28x, reading)
    if log is None or not has_report(log):
        reading.warn(
            "Without the offloading report, nothing shows that any layer is on the NPU. Import "
            "the whole log of compiler 2.1.1 or later."
        )
    elif all(each.placement is not Placement.ACCELERATOR for each in reading.observed.values()):
        reading.warn("The library was built for the NPU, but no layer runs on it.")


def _read_sizes(log: ResultFile, is_c28x: bool, reading: VendorResults) -> None:
    sizes = {name: f"{size} {unit}" for name, size, unit in _SIZE.findall(log.text)}
    reading.facts |= sizes
    if is_c28x and any(size.endswith("bytes") for size in sizes.values()):
        reading.facts["Units"] = "before 2.1.3, the compiler's bytes are 16-bit words"


def _check_library(file: ResultFile | None, reading: VendorResults) -> None:
    """Only in a folder: a file by itself may have been copied anywhere."""
    if file is None or file.folder is None:
        return
    if not any(map(has_content, file.folder.rglob("*.a"))):
        reading.fail(
            f"The final binary is missing: {file.folder.name} has no library such as mod.a. "
            "Look at the end of the log for an error of the cross compiler."
        )
