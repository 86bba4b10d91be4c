"""Open a project's model, keeping the last one in memory while its files stay as they are."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from npu_workbench.model.cutting import Cut
from npu_workbench.model.file import read_model
from npu_workbench.model.graph import Graph
from npu_workbench.model.outline import NodeOutline
from npu_workbench.model.reading import read_graph
from npu_workbench.project.project import Project
from npu_workbench.targets.common import CUT_OUTPUTS

Stamp = tuple[int, int] | None


@dataclass(frozen=True, eq=False)
class OpenModel:
    graph: Graph
    """Every node of the file, with the outputs that the cut gives it."""
    cut: Cut
    metadata: dict[str, str]
    """What the exporter noted in the file, such as the names of the classes."""
    digest: str
    notices: tuple[str, ...]
    stamps: dict[Path, Stamp]

    @cached_property
    def outlines(self) -> tuple[NodeOutline, ...]:
        in_file_order = sorted(self.graph.nodes, key=lambda node: node.origins)
        return tuple(map(NodeOutline.of, in_file_order))


_latest: dict[object, OpenModel] = {}


def open_model(project: Project) -> OpenModel:
    cut_outputs = CUT_OUTPUTS.of(project.settings)
    key = (project.model, tuple(sorted(project.shapes.items())), cut_outputs)
    model = _latest.get(key)
    if model is None or any(_stamp(path) != stamp for path, stamp in model.stamps.items()):
        file = read_model(project.model)
        stamps = {path: _stamp(path) for path in file.paths}
        reading = read_graph(file.proto, project.shapes, cut_outputs)
        metadata = {entry.key: entry.value for entry in file.proto.metadata_props}
        model = OpenModel(
            reading.graph, reading.cut, metadata, file.digest, reading.notices, stamps
        )
        _latest.clear()
        _latest[key] = model
    return model


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
