"""Open a project's model, keeping the last one in memory while its files stay as they are."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from npu_workbench.model.file import read_model
from npu_workbench.model.graph import Graph
from npu_workbench.model.outline import NodeOutline
from npu_workbench.model.reading import read_graph
from npu_workbench.project.project import Project

Stamp = tuple[int, int] | None


@dataclass(frozen=True, eq=False)
class OpenModel:
    graph: Graph
    """Every node of the file."""
    digest: str
    notices: tuple[str, ...]
    stamps: dict[Path, Stamp]

    @cached_property
    def outlines(self) -> tuple[NodeOutline, ...]:
        in_file_order = sorted(self.graph.nodes, key=lambda node: node.origins)
        return tuple(map(NodeOutline.of, in_file_order))


_latest: dict[object, OpenModel] = {}


def open_model(project: Project) -> OpenModel:
    key = (project.model, tuple(sorted(project.shapes.items())))
    model = _latest.get(key)
    if model is None or any(_stamp(path) != stamp for path, stamp in model.stamps.items()):
        file = read_model(project.model)
        stamps = {path: _stamp(path) for path in file.paths}
        reading = read_graph(file.proto, project.shapes)
        model = OpenModel(reading.graph, file.digest, reading.notices, stamps)
        _latest.clear()
        _latest[key] = model
    return model


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
