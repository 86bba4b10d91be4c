"""An artifacts folder: which nodes went into which subgraph, and whether it was finished."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from npu_workbench.base.errors import InputError
from npu_workbench.base.wording import some_of
from npu_workbench.model.graph import QUANTIZERS, Node
from npu_workbench.model.operators import CONVOLUTIONS
from npu_workbench.placement.verdicts import Placement
from npu_workbench.targets.tidl.results.names import ResultNames
from npu_workbench.targets.vendor.readback import (
    Observation,
    ResultFile,
    VendorResults,
    has_content,
    of_another_model,
    read_log,
)

ALLOWED_NODES = "allowedNode.txt"
METADATA = "onnxrtMetaData.txt"
_GRAPH = "graphvizInfo.txt"
_BINARIES = ("_tidl_net.bin", "_tidl_io_1.bin")

_GRAPH_LINE = re.compile(r"(\d{1,9}) (.*) (\S+) outputAdjNodes ")
_ACCEPTANCE = re.compile(r"(\[[\w ]+\]\s*)*(SUPPORTED|INFORMATION)")
_LAYER_LINE = re.compile(r"(\d{1,9}) -?\d+ (?:-?\d+ (?=\S))?(.*)")
"""In low-latency mode a third number comes before the name."""


@dataclass(frozen=True)
class CompiledSubgraph:
    name: str
    members: frozenset[int]
    """Indices into the graph as onnxruntime optimized it."""
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class _Seen:
    name: str
    op_type: str
    reason: str


@dataclass(frozen=True)
class Artifacts:
    folder: Path
    subgraphs: tuple[CompiledSubgraph, ...]

    @classmethod
    def of(cls, allowed: ResultFile) -> "Artifacts":
        folder = allowed.path.parent
        lines = read_log(folder / METADATA).splitlines() if (folder / METADATA).exists() else []
        told = {key: value.strip() for key, _, value in (line.partition("=") for line in lines)}

        def listed(key: str) -> tuple[str, ...]:
            return tuple(filter(None, told.get(key, "").split(",")))

        subgraphs = (
            CompiledSubgraph(
                told.get(f"{number}:subGraphName", f"subgraph_{number}"),
                members,
                listed(f"{number}:inDataNames"),
                listed(f"{number}:outDataNames"),
            )
            for number, members in enumerate(_groups(allowed))
        )
        return cls(folder, tuple(subgraphs))

    def side_file(self, name: str) -> Path | None:
        """One of tempDir's, which people also move up before they delete the rest."""
        places = (self.folder / "tempDir" / name, self.folder / name)
        return next((path for path in places if path.is_file()), None)

    def layers(self, subgraph: CompiledSubgraph) -> dict[int, str]:
        """The tensor that each of the compiled layers writes, by the layer's number."""
        path = self.side_file(f"{subgraph.name}{_BINARIES[0]}.layer_info.txt")
        lines = read_log(path).splitlines() if path else []
        rows = filter(None, (_LAYER_LINE.fullmatch(line.strip()) for line in lines))
        return {int(row[1]): row[2] for row in rows}


def read_artifacts(artifacts: Artifacts, names: ResultNames, reading: VendorResults) -> None:
    reading.subgraphs = len(artifacts.subgraphs)
    by_ports = _by_ports(artifacts, names)
    if graph := artifacts.side_file(_GRAPH):
        reading.files.append(graph)
        by_name = _by_name(artifacts, _graph_nodes(graph), names, reading)
        reading.observed |= (by_ports or {}) | names.with_merged(by_name)
    elif by_ports is None:
        raise InputError(
            f"{artifacts.folder.name} has neither tempDir/{_GRAPH} nor a whole {METADATA}, so "
            "nothing tells which nodes it means. Import the folder as the compiler wrote it."
        )
    else:
        # A log may have given the reasons already.
        refused = {n: o for n, o in reading.observed.items() if o.placement.is_refusal}
        for node, found in by_ports.items():
            reading.observed[node] = refused.get(node, found) if found.subgraph is None else found
    _check_binaries(artifacts, reading)


def _groups(allowed: ResultFile) -> Iterator[frozenset[int]]:
    """The file gives the number of groups, then each one's size and members."""
    numbers = map(int, allowed.text.split())
    for _ in range(next(numbers)):
        size = next(numbers, -1)
        members = tuple(islice(numbers, max(size, 0)))
        if len(members) != size:
            raise InputError(f"{allowed.path} is cut short. Compile again.")
        yield frozenset(members)


def _graph_nodes(path: Path) -> dict[int, _Seen]:
    lines = [line.strip() for line in read_log(path).strip().splitlines()]
    nodes = {
        int(row[1]): _Seen(row[2], row[3], _reason(line.partition(" diagInfo")[2].strip()))
        for line in lines
        if (row := _GRAPH_LINE.match(line))
    }
    if lines[:1] != [str(len(nodes))]:
        raise InputError(f"{path} does not list as many nodes as its first line says.")
    return nodes


def _reason(diagnosis: str) -> str:
    """Without the node's name before it, and the place in TI's source after it."""
    if not diagnosis or _ACCEPTANCE.match(diagnosis):
        return "The node is supported, but it was left out of every subgraph."
    text = diagnosis.rpartition("UNSUPPORTED:")[2]  # Releases before 10_00 have no such mark.
    return text.partition(" --")[0].rpartition(" : ")[2].strip()


def _by_name(
    artifacts: Artifacts, nodes: Mapping[int, _Seen], names: ResultNames, reading: VendorResults
) -> dict[Node, Observation]:
    homes = {index: n for n, each in enumerate(artifacts.subgraphs) for index in each.members}
    if homes.keys() - nodes.keys():
        raise InputError(f"{ALLOWED_NODES} and {_GRAPH} in {artifacts.folder} are of two builds.")
    observed, strangers = {}, []
    for index, seen in nodes.items():
        node = names.node(seen.name, seen.op_type)
        if node and (seen.op_type in QUANTIZERS) == (node.op in QUANTIZERS):
            observed[node] = (
                Observation(Placement.ACCELERATOR, subgraph=homes[index])
                if index in homes
                else Observation(Placement.FALLBACK, seen.reason)
            )
        elif seen.op_type not in QUANTIZERS:  # A QDQ hand-off adds those.
            strangers.append(seen)
    absent = [node for node in names.expected if node not in observed and not node.is_constant]
    _check_same_model(artifacts.folder, len(observed), strangers, absent)
    if strangers:
        reading.warn(
            f"The compiler saw {some_of(seen.name for seen in strangers)}, which the model does "
            "not have. Either onnxruntime made them, or a fix or cut has changed since."
        )
    parts = Counter(node.origins for node in names.expected)
    if fixed := [node.label for node in absent if parts[node.origins] > 1]:
        reading.warn(f"The compiler never saw {some_of(fixed)}: its results may predate a fix.")
    return observed


def _check_same_model(
    folder: Path, matched: int, strangers: Sequence[_Seen], absent: Sequence[Node]
) -> None:
    """onnxruntime renames a few nodes, but never a convolution."""
    foreign = [seen.name for seen in strangers if seen.op_type in CONVOLUTIONS]
    lacking = [node.label for node in absent if node.op in CONVOLUTIONS]
    is_mostly_foreign = not matched or len(strangers) > 2 * matched
    if foreign or (strangers and is_mostly_foreign):
        listed = some_of(foreign or (seen.name for seen in strangers))
        raise of_another_model(folder, f"it has {listed}, and the model does not")
    if lacking or len(absent) > 3 * matched:
        listed = some_of(lacking or (node.label for node in absent))
        raise of_another_model(folder, f"it lacks {listed}")


def _by_ports(artifacts: Artifacts, names: ResultNames) -> dict[Node, Observation] | None:
    """A subgraph is whatever lies between its inputs and outputs. None if those are not known."""
    observed = dict.fromkeys(names.network.nodes, Observation(Placement.FALLBACK))
    for number, subgraph in enumerate(artifacts.subgraphs):
        ports = {port: names.tensor(port) or "" for port in subgraph.inputs + subgraph.outputs}
        unknown = [port for port, tensor in ports.items() if not tensor]
        if unknown and not artifacts.side_file(_GRAPH):
            cause = f"it has the tensor {some_of(unknown)}, and the model does not"
            raise of_another_model(artifacts.folder, cause)
        if unknown or not subgraph.outputs:
            return None
        inputs, outputs = (map(ports.__getitem__, s) for s in (subgraph.inputs, subgraph.outputs))
        inside = Observation(Placement.ACCELERATOR, subgraph=number)
        observed |= dict.fromkeys(names.leading_to(outputs, inputs), inside)
    return names.with_merged({node: observed[node] for node in names.expected})


def _check_binaries(artifacts: Artifacts, reading: VendorResults) -> None:
    wanted = (each.name + ending for each in artifacts.subgraphs for ending in _BINARIES)
    if missing := [name for name in wanted if not has_content(artifacts.folder / name)]:
        reading.fail(
            f"The final binary is missing: {artifacts.folder.name} has no {some_of(missing)}. "
            "TIDL writes it on the last calibration frame, and does not complain if it gets fewer "
            "frames than calibration_frames. A copy in tempDir does not count."
        )
    if not artifacts.subgraphs:
        reading.fail("The compiler offloaded nothing, so the whole model runs on the Arm cores.")
