"""The model as TI's importer takes it, and the lists of names that go with it."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass

import onnx
from onnx import shape_inference

from npu_workbench.model.graph import Node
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
from npu_workbench.targets.tidl.socs import Soc
from npu_workbench.targets.tidl.versions import onnx_runtime
from npu_workbench.targets.vendor.files import plain_name
from npu_workbench.targets.vendor.handoff import (
    UNCHANGED,
    Expectation,
    Handover,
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
    expectation: Expectation | SameLayers
    warnings: tuple[str, ...]
    verdicts: Verdicts
    """Of the network that it was made from."""


def model_for_tidl(soc: Soc, tag: str, handover: Handover) -> TidlModel:
    network, scheme = handover.network, handover.precision.scheme
    verdicts = place(soc, Candidate.of(handover))
    refused = {node for node, each in verdicts.items() if each.placement.is_refusal}
    if handover.is_tuned:
        offloaded = (node for node in network.nodes if node not in refused)
        further = probability_grids(offloaded, scheme.activation_bits)
        model = export_qdq(network, handover.program, further)
    else:
        model = to_onnx(network)
        make_float32(model)
    model, warnings = _within_limits(model, tag)
    name_nodes(model.graph)

    lists = {
        WIDE_WEIGHTS.key: _fused_outputs(scheme.wide_weights, handover, refused),
        WIDE_OUTPUTS.key: _fused_outputs(scheme.wide_outputs, handover, refused),
        DENIED_NODES.key: tuple(
            dict.fromkeys(
                DENIED_NODES.of(handover.settings) + denied_tail(handover.settings, network)
            )
        ),
        ALLOWED_NODES.key: _allowed_nodes(handover, model),
        **{
            each.key: _fused_outputs(each.of(handover.settings), handover, refused)
            for each in CORE_LISTS
        },
    }
    renamed = _rename_for_lists(model.graph, lists)
    warnings += [
        f"{json.dumps(old)} is handed over as {new}, since TIDL splits lists at commas and spaces."
        for old, new in renamed.items()
    ]
    lists = {key: tuple(renamed.get(name, name) for name in names) for key, names in lists.items()}
    encoded = shape_inference.infer_shapes(model).SerializeToString()
    return TidlModel(
        encoded, lists, QDQ_LAYERS if handover.is_tuned else UNCHANGED, tuple(warnings), verdicts
    )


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


def _allowed_nodes(handover: Handover, model: onnx.ModelProto) -> tuple[str, ...]:
    """The user could not list the nodes that the hand-off adds, such as quantizers."""
    if not (allowed := ALLOWED_NODES.of(handover.settings)):
        return ()
    omitted = {node.label for node in handover.network.nodes}.difference(allowed)
    return tuple(node.name for node in model.graph.node if node.name not in omitted)


def _rename_for_lists(graph: onnx.GraphProto, lists: Lists) -> dict[str, str]:
    fresh = FreshNames(names_in(graph))
    renamed = {name: fresh(plain_name(name)) for name in dict.fromkeys(_unlistable(lists))}
    rename_tensors(graph, renamed)
    for node in graph.node:
        node.name = renamed.get(node.name, node.name)
    return renamed


def _unlistable(lists: Lists) -> Iterator[str]:
    return (name for names in lists.values() for name in names if _SEPARATOR.search(name))
