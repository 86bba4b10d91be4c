"""A network on a target, and its verdicts in the terms of the user's file."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from npu_workbench.base.disk import file_digest
from npu_workbench.base.progress import Tick, silent
from npu_workbench.compiler.fixes.entries import FixOutcome
from npu_workbench.compiler.fixes.results import FixOutline
from npu_workbench.compiler.results import Inspection, LayerOutline
from npu_workbench.compiler.stages.network import Prepared
from npu_workbench.compiler.stages.written import (
    inner_work,
    naming_inner_nodes,
    with_warnings_as_written,
)
from npu_workbench.model.graph import Graph, Node
from npu_workbench.model.layers import WEIGHTED, Layer
from npu_workbench.model.outline import TensorOutline
from npu_workbench.model.quantized.prequantized import Widths, is_prequantized, own_widths
from npu_workbench.placement.verdicts import Placement, Verdict, Verdicts, by_origin
from npu_workbench.quantize.precision import Precision
from npu_workbench.settings.advice import Conflict
from npu_workbench.settings.options import Settings
from npu_workbench.targets.target import Candidate, Target


@dataclass(frozen=True)
class Placing:
    target: Target
    network: Graph
    settings: Settings
    files: tuple[str, ...] = ()
    """Hashes of those that the settings name."""
    _placed: list[Verdicts] = field(default_factory=list, compare=False)

    @cached_property
    def candidate(self) -> Candidate:
        return self.target.candidate(self.network, self.settings)

    @property
    def verdicts(self) -> Verdicts:
        return self.place(silent)

    def place(self, tick: Tick) -> Verdicts:
        if not self._placed:
            self._placed.append(self.target.placer.place(replace(self.candidate, tick=tick)))
        return self._placed[0]


_latest: list[Placing] = []


def placing_of(target: Target, network: Graph, settings: Settings) -> Placing:
    """The one that was kept, if it is the same."""
    own = (settings.get(option.key) for option in target.options)
    files = (Path(value) for value in filter(os.path.isfile, map(str, own)))
    wanted = Placing(target, network, settings, tuple(map(file_digest, files)))
    return _latest[0] if wanted in _latest else wanted


def kept(placing: Placing) -> Placing:
    _latest[:] = [placing]
    return placing


def inspect_network(
    prepared: Prepared, candidate: Candidate, verdicts: Verdicts, conflicts: Sequence[Conflict]
) -> Inspection:
    refusals = tuple(conflict.reason for conflict in conflicts)
    return Inspection(
        inputs=tuple(map(TensorOutline.of, prepared.network.inputs)),
        outputs=tuple(map(TensorOutline.of, prepared.network.outputs)),
        nodes=prepared.model.outlines,
        verdicts=with_warnings_as_written(
            _file_verdicts(prepared, verdicts), prepared, candidate.settings
        ),
        layers=tuple(_layer_outlines(candidate, verdicts)),
        notices=refusals + prepared.notices + prepared.target.placer.notices(candidate),
        opset=prepared.network.opsets.get("", 0),
        is_prequantized=is_prequantized(prepared.network),
        ir_version=prepared.network.ir_version,
        fixes=tuple(map(outline_fix, prepared.outcomes)),
        basis=prepared.target.placer.basis,
        digest=prepared.model.digest,
        inner=inner_work(verdicts, prepared),
    )


def shown_verdicts(verdicts: Verdicts) -> Verdicts:
    return {node: _as_adapter(node, v) if node.is_adapter else v for node, v in verdicts.items()}


def _file_verdicts(prepared: Prepared, verdicts: Verdicts) -> tuple[Verdict, ...]:
    """A verdict for each node of the user's file, in the file's order."""
    found = by_origin(prepared.model.graph, naming_inner_nodes(shown_verdicts(verdicts), prepared))
    shared = {verdict: verdict for verdict in found}  # The window then has few to unpickle.
    return tuple(
        Verdict(Placement.CUT) if origin in prepared.model.cut.removed else shared[verdict]
        for origin, verdict in enumerate(found)
    )


def outline_fix(outcome: FixOutcome) -> FixOutline:
    fix, origin = outcome.fix, outcome.origin
    origins = (origin,) if outcome.excerpts and origin is not None else ()
    return FixOutline(fix.entry, fix.rewrite.title, fix.rewrite.is_exact, origins)


def _as_adapter(node: Node, verdict: Verdict) -> Verdict:
    """A copy on the CPU beside a layer does not put the layer there, but the user is told."""
    if verdict.placement not in (Placement.SOFTWARE, Placement.FALLBACK):
        return verdict
    message = f"The {node.op} that a fix put beside this layer runs on the CPU."
    remedy = "Give the layer this shape in the model itself, and no copy is needed."
    warnings = [replace(reason, message=message, remedy=remedy) for reason in verdict.reasons[:1]]
    return Verdict(Placement.FOLDED, warnings=tuple(warnings))


def _layer_outlines(candidate: Candidate, verdicts: Verdicts) -> Iterator[LayerOutline]:
    precision = candidate.precision
    planned = {layer: _planned_widths(layer, precision) for layer in candidate.layers}
    for layer, widths in (own_widths(candidate.graph) or planned).items():
        is_refused = layer.head in verdicts and verdicts[layer.head].placement.is_refusal
        is_float = is_refused and precision.scheme.falls_back_in_float
        yield LayerOutline(
            layer.name,
            layer.kind,
            tuple(node.op_type for node in layer.nodes),
            layer.origins,
            *(Widths() if is_float else widths),
            is_pulled_in=layer in planned and not is_float and precision.is_pulled_in(layer.output),
        )


def _planned_widths(layer: Layer, precision: Precision) -> Widths:
    if not layer.output.is_float:
        return Widths()
    weights = precision.weight_bits(layer) if layer.kind in WEIGHTED else None
    return Widths(weights, precision.tensor_bits(layer.output))
