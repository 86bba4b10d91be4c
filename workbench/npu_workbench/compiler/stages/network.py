"""From a project to the network that its target is to run: open, cut, normalise, fix."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from msgspec import structs

from npu_workbench.base.arrays import Shape
from npu_workbench.base.errors import unknown_name
from npu_workbench.compiler.cache import cache_key
from npu_workbench.compiler.fixes.entries import RETIRED, Fix, FixOutcome, apply
from npu_workbench.compiler.stages.wiring import branch_choices
from npu_workbench.data.preprocessing import Preprocessing
from npu_workbench.data.state import constant_for
from npu_workbench.model.cut import Cut
from npu_workbench.model.graph import Graph
from npu_workbench.model.normal.walk import NormalForm, normal_form
from npu_workbench.model.outline import NodeOutline
from npu_workbench.model.reader import Reading, read_file
from npu_workbench.project.project import Project
from npu_workbench.settings.common import CUT_OUTPUTS, FIXES
from npu_workbench.targets.target import Target

Stamp = tuple[int, int] | None


@dataclass(frozen=True, eq=False)
class _Stamped:
    reading: Reading
    stamps: dict[Path, Stamp]


@dataclass(frozen=True, eq=False)
class OpenModel:
    graph: Graph
    """Every node of the file, with the outputs that the cut gives it."""
    normal: NormalForm
    choices: dict[str, str]
    """The inputs that chose a branch, which the normal form has as constants."""
    cut: Cut
    metadata: dict[str, str]
    """What the exporter noted in the file, such as the names of the classes."""
    digest: str
    notices: tuple[str, ...]
    stamps: dict[Path, Stamp]

    @cached_property
    def outlines(self) -> tuple[NodeOutline, ...]:
        """A node that took another form has the work and the weights of that."""
        outlines = [NodeOutline.of(n) for n in sorted(self.graph.nodes, key=lambda n: n.origins)]
        parts = defaultdict(list)
        for node in self.normal.graph.nodes:
            for origin in self.normal.changes.keys() & node.origins:
                parts[origin].append(NodeOutline.of(node))
        for origin, own in parts.items():
            macs, parameters = sum(p.macs for p in own), sum(p.parameters for p in own)
            outlines[origin] = structs.replace(outlines[origin], macs=macs, parameters=parameters)
        return tuple(outlines)


_latest: dict[object, _Stamped] = {}


def open_model(project: Project) -> OpenModel:
    file = _read(project)
    return _opened(file, tuple(branch_choices(project, file.reading.parsed.graph).items()))


def _read(project: Project) -> _Stamped:
    cut_outputs, steps = CUT_OUTPUTS.of(project.settings), project.preprocessing
    window = steps.window if steps.features == Preprocessing.features else 0
    key = (project.model, tuple(sorted(project.shapes.items())), cut_outputs, window)
    file = _latest.get(key)
    if file is None or any(_stamp(path) != stamp for path, stamp in file.stamps.items()):
        reading = read_file(project.model, project.shapes, cut_outputs, window)
        file = _Stamped(reading, {path: _stamp(path) for path in reading.paths})
        _latest.clear()
        _latest[key] = file
    return file


@lru_cache(maxsize=1)
def _opened(file: _Stamped, choices: tuple[tuple[str, str], ...]) -> OpenModel:
    reading = file.reading
    graph, known, notices = reading.parsed.graph, {}, list(reading.parsed.notices)
    for name, text in choices:
        port = graph.tensors[name]
        known[name] = constant_for(port, text).reshape(port.shape)
        notices.append(f"Input '{name}' is fixed at {text}, which decides the model's If.")
    normal = normal_form(graph, known)
    return OpenModel(
        _with_shapes(reading.written, normal.shapes),
        normal,
        dict(choices),
        reading.parsed.cut,
        reading.metadata,
        reading.digest,
        (*notices, *normal.notices),
        file.stamps,
    )


def _with_shapes(graph: Graph, shapes: Mapping[str, Shape]) -> Graph:
    names = shapes.keys() & graph.tensors.keys()
    sized = {
        name: replace(graph.tensors[name], shape=shapes[name], has_rank=True) for name in names
    }
    outputs = tuple(sized.get(port.name, port) for port in graph.outputs)
    return replace(graph, nodes=tuple(node.rewired(sized) for node in graph.nodes), outputs=outputs)


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


@dataclass(frozen=True, eq=False)
class Prepared:
    target: Target
    model: OpenModel
    network: Graph
    """What is left to run of the model."""
    outcomes: tuple[FixOutcome, ...]

    @property
    def key(self) -> str:
        """Equal for equal networks, whatever the target."""
        shapes = [tensor.shape for tensor in self.network.inputs]
        parts = (self.model.digest, shapes, self.model.cut.outputs, self.entries)
        return cache_key(*parts, *self.model.choices.items())

    @property
    def entries(self) -> tuple[str, ...]:
        return tuple(outcome.fix.entry for outcome in self.outcomes)

    @property
    def notices(self) -> tuple[str, ...]:
        return self.model.notices + tuple(
            f"The fix {outcome.fix.entry} was not applied. {self._why_idle(outcome)}"
            for outcome in self.outcomes
            if not outcome.excerpts and outcome.origin not in self.model.cut.removed
        )

    def with_fix(self, fix: Fix) -> "Prepared":
        network, outcome = apply(fix, self.model.graph, self.network)
        return replace(self, network=network, outcomes=(*self.outcomes, outcome))

    def _why_idle(self, outcome: FixOutcome) -> str:
        if outcome.origin is None:
            return str(unknown_name("tensor", outcome.fix.tensor, self.model.graph.producers))
        return "The node does not have the form that it rewrites."


def prepare(project: Project) -> Prepared:
    model = open_model(project)
    implied = project.chip.placer.implied_fixes(model.normal.graph, project.settings)
    entries = tuple(dict.fromkeys(FIXES.of(project.settings) + implied))
    return Prepared(project.chip, model, *_fixed(model, entries))


@lru_cache(maxsize=1)
def _fixed(model: OpenModel, entries: tuple[str, ...]) -> tuple[Graph, tuple[FixOutcome, ...]]:
    """Remembered, so that a change of target only has to place the nodes again."""
    network, outcomes = model.normal.graph, []
    for entry in (each for each in entries if not each.startswith(RETIRED)):
        network, outcome = apply(Fix.parse(entry), model.graph, network)
        outcomes.append(outcome)
    return network, tuple(outcomes)
