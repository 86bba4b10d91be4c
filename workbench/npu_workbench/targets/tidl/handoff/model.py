"""The model as TI's importer takes it, and the lists of names that go with it."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, replace

import onnx
from onnx import shape_inference

from npu_workbench.model.graph import Graph, Node
from npu_workbench.model.layers import fuse
from npu_workbench.model.onnx.conversion import at_opset, make_float32, opset_of
from npu_workbench.model.onnx.names import FreshNames, name_nodes, names_in, rename_tensors
from npu_workbench.model.onnx.writer import to_onnx
from npu_workbench.placement.verdicts import Verdicts
from npu_workbench.quantize.exchange.qdq_export import export_qdq
from npu_workbench.quantize.exchange.rounded import probability_grids
from npu_workbench.quantize.precision import layers_named
from npu_workbench.targets.target import Candidate
from npu_workbench.targets.tidl.compile_options import CORE_LISTS
from npu_workbench.targets.tidl.detection.layer import OWN_OUTPUTS
from npu_workbench.targets.tidl.importer.groups import IDLE_OPERATORS
from npu_workbench.targets.tidl.importer.lists import denied_tail
from npu_workbench.targets.tidl.importer.patterns import find_blocks
from npu_workbench.targets.tidl.options import (
    WIDE_OUTPUTS,
    WIDE_WEIGHTS,
)
from npu_workbench.targets.tidl.placement import place
from npu_workbench.targets.tidl.placement_options import (
    ALLOWED_NODES,
    DENIED_NODES,
)
from npu_workbench.targets.tidl.rules.reductions import softmax_axis
from npu_workbench.targets.tidl.rules.subgraphs import subgraph_count
from npu_workbench.targets.tidl.socs import Soc
from npu_workbench.targets.tidl.versions import onnx_runtime
from npu_workbench.targets.vendor.files import plain_name
from npu_workbench.targets.vendor.handoff import (
    UNCHANGED,
    Expectation,
    Handover,
    OwnCheck,
    SameLayers,
)
from npu_workbench.targets.vendor.layer_check import QDQ_LAYERS

Lists = Mapping[str, tuple[str, ...]]
"""Names of nodes or tensors, by the key of their option."""

_SEPARATOR = re.compile(r"[,\s]")


@dataclass(frozen=True)
class TidlModel:
    encoded: bytes
    lists: Lists
    expectation: Expectation | SameLayers | OwnCheck
    warnings: tuple[str, ...]
    verdicts: Verdicts
    """Of the network that it was made from."""


def model_for_tidl(soc: Soc, tag: str, handover: Handover) -> TidlModel:
    network, scheme = handover.network, handover.precision.scheme
    verdicts = place(soc, Candidate.of(handover))
    refused = _refused(verdicts)
    if handover.is_tuned:
        offloaded = (node for node in network.nodes if node not in refused)
        further = probability_grids(offloaded, scheme.activation_bits)
        model = export_qdq(_named(network), handover.program, further)
    else:
        model = to_onnx(_named(network))
        make_float32(model)
    model, warnings = _within_limits(model, tag)
    name_nodes(model.graph)

    if any(verdict.is_replaced for verdict in verdicts.values()):
        warnings.append(OWN_OUTPUTS)

    lists = _lists(handover, verdicts, model)
    lists, renamed = listable(lists, names_in(model.graph))
    _rename(model.graph, renamed)
    warnings += renaming_warnings(renamed)
    encoded = shape_inference.infer_shapes(model).SerializeToString()
    return TidlModel(
        encoded, lists, QDQ_LAYERS if handover.is_tuned else UNCHANGED, tuple(warnings), verdicts
    )


def _named(network: Graph) -> Graph:
    """A node without a name goes by its output, which a change of opset may rename."""
    return replace(network, nodes=tuple(replace(node, name=node.label) for node in network.nodes))


def _refused(verdicts: Verdicts) -> set[Node]:
    return {node for node, each in verdicts.items() if each.is_unquantized}


def _lists(handover: Handover, verdicts: Verdicts, model: onnx.ModelProto) -> Lists:
    settings, scheme, refused = handover.settings, handover.precision.scheme, _refused(verdicts)
    layers = {
        WIDE_WEIGHTS.key: scheme.wide_weights,
        WIDE_OUTPUTS.key: scheme.wide_outputs,
        **{option.key: option.of(settings) for option in CORE_LISTS},
    }
    lists = {key: _fused_outputs(names, handover, refused) for key, names in layers.items()}
    unscaled = tuple(_at_risk(verdicts)) if handover.is_tuned else ()
    if allowed := ALLOWED_NODES.of(settings):
        # The user could not list the nodes that the hand-off adds, such as quantizers.
        omitted = {node.label for node in handover.network.nodes}.difference(allowed).union(
            unscaled
        )
        names = (node.name for node in model.graph.node if node.name not in omitted)
        return lists | {DENIED_NODES.key: (), ALLOWED_NODES.key: tuple(names)}
    denied = DENIED_NODES.of(settings) + denied_tail(settings, handover.network) + unscaled
    return lists | {DENIED_NODES.key: tuple(dict.fromkeys(denied)), ALLOWED_NODES.key: ()}


def _at_risk(verdicts: Verdicts) -> Iterator[str]:
    """Nodes that fall back and so get no scales, but that TIDL might offload after all.

    Its release may be more lenient, quantizers change which subgraphs are the largest, and the
    opset that they need puts an older Softmax on the last axis.
    """
    for node, verdict in verdicts.items():
        rules = {reason.rule for reason in verdict.reasons}
        is_old_softmax = softmax_axis.id in rules and node.opset < 13
        if (
            subgraph_count.id in rules
            or is_old_softmax
            or (verdict.uncertain and node.op not in IDLE_OPERATORS)
        ):
            yield node.label


def _within_limits(model: onnx.ModelProto, tag: str) -> tuple[onnx.ModelProto, list[str]]:
    if (runtime := onnx_runtime(tag)) is None:
        return model, [f"It is not known whether tools {tag} read opset {opset_of(model)}."]
    model = at_opset(model, min(opset_of(model), runtime.opset))
    model.ir_version = min(model.ir_version, runtime.ir_version)
    return model, []


def _fused_outputs(names: Iterable[str], handover: Handover, refused: Set[Node]) -> tuple[str, ...]:
    """TIDL knows a layer only by the tensor that it writes once it is fused."""
    network = handover.network
    listed = {node for layer in layers_named(names, handover.layers) for node in layer.nodes}
    block_ends = {node: block[-1].output.name for block in find_blocks(network) for node in block}
    outputs = (
        block_ends.get(layer.head, layer.name)
        for layer in fuse(network, side=refused.__contains__)
        if layer.head in listed and layer.head not in refused
    )
    return tuple(dict.fromkeys(outputs))


def listable(lists: Lists, taken: Iterable[str]) -> tuple[Lists, dict[str, str]]:
    """The lists with names that TIDL will not split, and each new name by its old one."""
    fresh, listed = FreshNames(taken), (name for names in lists.values() for name in names)
    renamed = {n: fresh(plain_name(n)) for n in dict.fromkeys(listed) if _SEPARATOR.search(n)}
    return {key: tuple(renamed.get(n, n) for n in names) for key, names in lists.items()}, renamed


def renaming_warnings(renamed: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(
        f"{json.dumps(old)} is handed over as {new}, since TIDL splits lists at commas and spaces."
        for old, new in renamed.items()
    )


def _rename(graph: onnx.GraphProto, renamed: Mapping[str, str]) -> None:
    rename_tensors(graph, renamed)
    for node in graph.node:
        node.name = renamed.get(node.name, node.name)
