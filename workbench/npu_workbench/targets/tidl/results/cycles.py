"""The cycles of each layer, as a board prints them or writes them to a CSV file."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from npu_workbench.base.errors import InputError
from npu_workbench.data.readers.delimited import number_from
from npu_workbench.model.graph import Node
from npu_workbench.model.operators import CONVOLUTIONS
from npu_workbench.targets.tidl.results.artifacts import Artifacts
from npu_workbench.targets.tidl.results.names import ResultNames
from npu_workbench.targets.vendor.readback import (
    LayerTime,
    ResultFile,
    VendorResults,
    of_another_model,
)

HEADER = re.compile(r"""[,;\t][ "]*Layer Cycles\b|^[ "]*Layer Cycles[ "]*[,;\t]""", re.I | re.M)
_TOTAL = re.compile(r"Sum of Layer Cycles\W*([0-9]{1,18})\W*$", re.I)
_CONSOLE_PREFIX = re.compile(r"\s*\[(\w+) *\] *[0-9.]+ s:")
_MOST_CYCLES = 2**64

Table = dict[int, int]
"""Cycles by layer number, for one run of one subgraph."""


def read_cycles(
    files: Sequence[ResultFile],
    artifacts: Artifacts,
    names: ResultNames,
    clock: float,
    reading: VendorResults,
) -> None:
    layers = [artifacts.layers(subgraph) for subgraph in artifacts.subgraphs]
    if not any(layers):
        raise InputError(
            f"{files[0].path.name} only numbers the layers, and {artifacts.folder.name} has no "
            "tempDir/*.layer_info.txt to name them. Import the folder as the compiler wrote it."
        )
    nodes = [_nodes_by_layer(each, number, names, reading) for number, each in enumerate(layers)]
    runs: dict[int, list[Table]] = defaultdict(list)
    for file in files:
        for table in _tables(file, reading):
            runs[_subgraph_of(table, file, artifacts, nodes)].append(table)
    for number, tables in sorted(runs.items()):
        for layer in dict.fromkeys(layer for table in tables for layer in table):
            cycles = median(table[layer] for table in tables if layer in table)
            origins = sorted({origin for node in nodes[number][layer] for origin in node.origins})
            time = LayerTime(layers[number][layer], tuple(origins), cycles, cycles / clock)
            reading.times.append(time)
    most_runs = max(map(len, runs.values()))
    reading.facts["Times"] = f"cycles at an assumed {clock / 1e9:g} GHz" + (
        f", the median of {most_runs} runs" if most_runs > 1 else ""
    )
    if untimed := [each.name for n, each in enumerate(artifacts.subgraphs) if n not in runs]:
        reading.warn(f"There are no cycles for {', '.join(untimed)}, so the total is too low.")


def _tables(file: ResultFile, reading: VendorResults) -> Iterator[Table]:
    lines = _without_console_prefixes(file.lines)
    starts = [index for index, (_, line) in enumerate(lines) if HEADER.search(line)]
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        try:
            yield _table(file, lines[start:end], reading)
        except csv.Error as error:
            raise InputError(f"{file.path.name} is not a table: {error}.") from error


def _without_console_prefixes(lines: Sequence[str]) -> list[tuple[int, str]]:
    """With their numbers. Several cores print at once, so each one's lines are kept together."""
    by_core = defaultdict(list)
    for number, line in enumerate(lines, 1):
        prefix = _CONSOLE_PREFIX.match(line)
        by_core[prefix and prefix[1]].append((number, line[prefix.end() :] if prefix else line))
    return [line for own in by_core.values() for line in own]


def _table(file: ResultFile, lines: Sequence[tuple[int, str]], reading: VendorResults) -> Table:
    first, heading = lines[0]
    delimiter = max(",;\t", key=heading.count)

    def cells(line: str) -> list[str]:
        row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        return [cell.strip() for cell in row]

    titles = [cell.lower() for cell in cells(heading)]
    if not {"layer", "layer cycles"} <= set(titles):
        raise InputError(f"{file.path.name}, line {first}: expected 'Layer' and 'Layer Cycles'.")
    table: Table = {}
    for number, line in lines[1:]:
        if "sum of layer cycles" in line.lower():
            total = _TOTAL.search(line)
            if total and int(total[1]) > 1.01 * sum(table.values()):
                reading.warn(f"The rows of {file.path.name} fall short of its own sum of cycles.")
            break
        row = dict(zip(titles, cells(line), strict=False))
        written = row.get("layer", ""), row.get("layer cycles", "")
        layer, cycles = map(_whole, written)
        if layer is not None and cycles is not None:
            table[layer] = table.get(layer, 0) + cycles
        elif layer is not None or cycles not in (None, sum(table.values())):  # not just a total
            cell, meaning = (written[0], "layer") if layer is None else (written[1], "cycles")
            raise InputError(f"{file.path.name}, line {number}: cannot read '{cell}' as {meaning}.")
    if not table:
        raise InputError(f"{file.path.name} has no layers under line {first}.")
    return table


def _whole(cell: str) -> int | None:
    """A count has no fraction, so the mark in 1.234 or 1,000 can only set off thousands."""
    readings = (number_from(cell, decimal) for decimal in ("point", "comma"))
    counts = [n for n in readings if n is not None and 0 <= n < _MOST_CYCLES and n.is_integer()]
    return int(max(counts)) if counts else None


def _nodes_by_layer(
    layers: Mapping[int, str], subgraph: int, names: ResultNames, reading: VendorResults
) -> dict[int, list[Node]]:
    """A layer is named after its output, and holds what lies between that and other layers."""
    tensors = {number: names.tensor(name) for number, name in layers.items()}
    ends = set(filter(None, tensors.values()))
    claimed: set[str | None] = {None}
    nodes: dict[int, list[Node]] = {}
    for number, tensor in sorted(tensors.items()):
        # A later layer with the same tensor only converts it, or hands it out.
        inside = names.leading_to([tensor], ends) if tensor and tensor not in claimed else []
        seen = ((node, reading.observed.get(node)) for node in inside)
        nodes[number] = [node for node, found in seen if found and found.subgraph == subgraph]
        claimed.add(tensor)
    return nodes


def _subgraph_of(
    table: Table, file: ResultFile, artifacts: Artifacts, nodes: Sequence[Mapping[int, list[Node]]]
) -> int:
    """By the file's name, or else the only one whose layers fit."""
    names = [re.escape(subgraph.name) + "(?![0-9])" for subgraph in artifacts.subgraphs]
    named = [number for number, name in enumerate(names) if re.search(name, file.path.name)]
    misfits = {number: _misfit(table, nodes[number]) for number in named or range(len(names))}
    fitting = [number for number, misfit in misfits.items() if not misfit]
    if not fitting:
        raise of_another_model(file.path, next(iter(misfits.values())))
    if len(fitting) > 1:
        raise InputError(
            f"The cycles in {file.path.name} fit several subgraphs. Import the board's files "
            f"under their own names, such as tidl_trace_{artifacts.subgraphs[0].name}_perf.csv."
        )
    return fitting[0]


def _misfit(table: Table, layers: Mapping[int, list[Node]]) -> str:
    if extra := sorted(table.keys() - layers.keys()):
        return f"it times layer {extra[0]}, which the artifacts do not have"
    for number, nodes in layers.items():
        if number not in table and any(node.op in CONVOLUTIONS for node in nodes):
            return f"it has no cycles for layer {number}, which is a convolution"
    return ""
