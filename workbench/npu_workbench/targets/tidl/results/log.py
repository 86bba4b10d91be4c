"""The compile log. It counts the nodes, and names only those that the compiler refuses."""

import re
from dataclasses import dataclass

from npu_workbench.base.wording import some_of
from npu_workbench.model.operators import CONVOLUTIONS
from npu_workbench.placement.verdicts import Placement
from npu_workbench.targets.tidl.options import REFINE
from npu_workbench.targets.tidl.results.names import ResultNames
from npu_workbench.targets.vendor.readback import (
    Observation,
    ResultFile,
    Subject,
    VendorResults,
    of_another_model,
)

_VERSIONS = ("TIDL Tools Version", "C7x Firmware Version", "Runtime Version")
_OLD_SUMMARY = re.compile(
    r"subgraphs created are : (\d{1,9}), - Offloaded Nodes - (\d{1,9}), Total Nodes - (\d{1,9})"
)
FATAL_LINES = re.compile(
    "|".join(
        (
            r"\[TIDL Import\]\s*(?:\[\w+\]\s*)*(?:FATAL\s+)?ERROR",
            r"Subgraph Compiled with\s+\d+ Warnings and\s+0*[1-9]\d* Errors",
            # The importer only warns when memory planning fails, and still copies the binaries.
            "Network compiler returned with error",
            "not expected to work on target/EVM",
            "TIDL Compute Import Failed",
            r"Verifying TIDL graph \.\.\. Failed",
            "System command failed with return code",
            r"VX_ZONE_ERROR:\s*\[[^\]\n]{0,200}\].{0,500}Error",
        )
    )
)
"""The hand-off's compile.py goes by these too."""
_REFUSALS = ["Node", "Node Name", "Reason"]
_MOST_ERRORS = 3
_NODES_PER_QDQ_NODE = 6
"""A Conv comes with a Q and a DQ on each side, and a DQ each for its weights and bias."""


@dataclass(frozen=True)
class _Summary:
    subgraphs: int
    offloaded: int
    total: int


def read_log(log: ResultFile, subject: Subject, names: ResultNames, reading: VendorResults) -> None:
    rows = [_cells(line) for line in log.lines]
    reading.facts |= {row[0]: row[1] for row in rows if len(row) == 2 and row[0] in _VERSIONS}
    has_failed = read_failures(log, reading)
    if (summary := _summary(log, rows)) is None:
        if not has_failed:
            reading.fail(f"{log.path.name} ends before the compiler has placed the nodes.")
        return
    reading.subgraphs = summary.subgraphs
    refused = _refusals(rows)
    observed = {
        node: Observation(Placement.FALLBACK, reason)
        for op_type, name, reason in refused
        if (node := names.node(name, op_type))
    }
    strangers = {name: op_type for op_type, name, _ in refused if not names.node(name, op_type)}
    if strangers and (not observed or CONVOLUTIONS.intersection(strangers.values())):
        listed = some_of(strangers)
        raise of_another_model(log.path, f"it has {listed}, and the model does not")
    _check_count(log, summary.total, subject, names)
    if len(observed) == summary.total - summary.offloaded:
        observed = dict.fromkeys(names.expected, Observation(Placement.ACCELERATOR)) | observed
    elif not summary.offloaded:
        observed = dict.fromkeys(names.expected, Observation(Placement.FALLBACK)) | observed
    reading.observed |= names.with_merged(observed)
    reading.facts["Nodes offloaded"] = f"{summary.offloaded:,} of {summary.total:,}"


def read_failures(log: ResultFile, reading: VendorResults) -> bool:
    errors = dict.fromkeys(_tidy(line) for line in log.lines if FATAL_LINES.search(line))
    for error in list(errors)[:_MOST_ERRORS]:
        reading.fail(f"TIDL reports: {error}")
    return bool(errors)


def _tidy(line: str) -> str:
    return " ".join(line.strip(" *").split())


def _cells(line: str) -> list[str]:
    """Of a table's row, whatever a logger has put before it."""
    return [cell.strip() for cell in line.split("|")[1:-1]]


def _summary(log: ResultFile, rows: list[list[str]]) -> _Summary | None:
    counts = {row[0]: row[1:] for row in rows if len(row) == 3 and row[0] in ("C7x", "CPU")}
    numbers = [*counts.get("C7x", ()), *counts.get("CPU", ())[:1]]
    if len(numbers) == 3 and all(re.fullmatch("[0-9]{1,9}", number) for number in numbers):
        offloaded, subgraphs, left = map(int, numbers)
        return _Summary(subgraphs, offloaded, offloaded + left)
    older = _OLD_SUMMARY.findall(log.text)
    return _Summary(*map(int, older[-1])) if older else None


def _refusals(rows: list[list[str]]) -> list[list[str]]:
    """Of the last compile in the log."""
    refused: list[list[str]] = []
    is_inside = False
    for row in rows:
        if row[:1] == ["Core"]:
            refused, is_inside = [], False
        elif row == _REFUSALS:
            is_inside = True
        elif is_inside and len(row) == 3:
            refused.append(row)
        elif row:
            is_inside = False
    return refused


def _check_count(log: ResultFile, total: int, subject: Subject, names: ResultNames) -> None:
    """onnxruntime may merge more than we expect it to, as with MatMul and Add."""
    expected = len(names.expected)
    most = expected * (_NODES_PER_QDQ_NODE if REFINE.of(subject.settings) else 1.25) + 2
    if not 0.6 * expected - 1 <= total <= most:
        cause = f"it counts {total:,} nodes, and the model has {expected:,}"
        raise of_another_model(log.path, cause)
