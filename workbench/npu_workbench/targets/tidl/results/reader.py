"""Read whatever the user has of a TIDL compile, and of a run on the board."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from npu_workbench.base.errors import InputError
from npu_workbench.targets.tidl.results.artifacts import (
    ALLOWED_NODES,
    METADATA,
    Artifacts,
    read_artifacts,
)
from npu_workbench.targets.tidl.results.cycles import HEADER, read_cycles
from npu_workbench.targets.tidl.results.log import FATAL_LINES, read_failures, read_log
from npu_workbench.targets.tidl.results.names import ResultNames
from npu_workbench.targets.tidl.results.run import read_run
from npu_workbench.targets.vendor.readback import (
    LOGS,
    FileKind,
    Reader,
    Subject,
    VendorResults,
    find_results,
)
from npu_workbench.targets.vendor.toolchain import Version

_ACCEPTS = (
    "TIDL's artifacts folder, its compile log, the measured.json of infer.py, or a board's cycles "
    "by layer"
)

_ARTIFACTS = FileKind(
    "artifacts folder", (ALLOWED_NODES,), re.compile(r"\A\s*+(?:[0-9]{1,9}(?:\s++|\Z))++\Z")
)
_LOG = FileKind(
    "compile log",
    (LOGS,),
    re.compile(
        r"Number of Subgraphs|TIDL Tools Version|\[TIDL Import\]|subgraphs created are|"
        + FATAL_LINES.pattern
    ),
)
_CYCLES = FileKind("table of cycles", ("*perf.csv", LOGS), HEADER, is_single=False)
_RUN = FileKind("run of infer.py", ("measured.json",), re.compile(r'\A\s*\{\s*"tidl_run"'))


def reader_for(tools: Version, clock: float) -> Reader:
    return Reader(_ACCEPTS, partial(_read, tools, clock))


def _read(tools: Version, clock: float, paths: Sequence[Path], subject: Subject) -> VendorResults:
    found = find_results(paths, (_ARTIFACTS, _LOG, _CYCLES, _RUN), _ACCEPTS)
    reading = VendorResults(
        list(dict.fromkeys(file.path for each in found.values() for file in each))
    )
    for run in found[_RUN]:
        read_run(run, reading)
    is_of_onnxruntime = any(each.path.with_name(METADATA).exists() for each in found[_ARTIFACTS])
    if subject.network.tflite and not is_of_onnxruntime:
        for log in found[_LOG]:
            read_failures(log, reading)
        reading.warn("Of a TFLite model's compile, only errors and the run of infer.py are read.")
        return reading
    names = ResultNames(subject.network, subject.settings)
    for log in found[_LOG]:
        read_log(log, subject, names, reading)
    used, wanted = reading.facts.get("TIDL Tools Version"), tools.of(subject.settings)
    if used and used != wanted:
        reading.warn(f"The compiler was {used}, and the prediction is for {tools.key}={wanted}.")
    for allowed in found[_ARTIFACTS]:
        artifacts = Artifacts.of(allowed)
        read_artifacts(artifacts, names, reading)
        if found[_CYCLES]:
            read_cycles(found[_CYCLES], artifacts, names, clock, reading)
        return reading
    if found[_CYCLES]:
        raise InputError(
            f"{found[_CYCLES][0].path.name} only numbers the layers. Import the artifacts folder "
            "first, which names them."
        )
    if found[_LOG]:
        reading.warn(
            "A log names only the nodes that the compiler refused, and does not show that the "
            "final binary was written. Import the artifacts folder too."
        )
    return reading
