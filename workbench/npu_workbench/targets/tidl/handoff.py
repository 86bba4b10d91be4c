"""The folder for edgeai-tidl-tools."""

import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import shape_inference

from npu_workbench.base.arrays import Arrays
from npu_workbench.base.errors import InputError
from npu_workbench.model.graph import Node
from npu_workbench.model.layers import fuse
from npu_workbench.model.onnx.conversion import at_opset, make_float32, opset_of
from npu_workbench.model.onnx.names import FreshNames, name_nodes, names_in, rename_tensors
from npu_workbench.model.onnx.writer import to_onnx
from npu_workbench.model.quantized.qdq_form import is_qdq
from npu_workbench.quantize.exchange.qdq_export import export_qdq
from npu_workbench.quantize.exchange.rounded import probability_grids
from npu_workbench.quantize.precision import layers_named
from npu_workbench.settings.options import Value
from npu_workbench.targets.target import Candidate
from npu_workbench.targets.tidl.importer.lists import denied_tail
from npu_workbench.targets.tidl.importer.patterns import find_blocks
from npu_workbench.targets.tidl.options import (
    FRAMES,
    PREQUANTIZED,
    REFINE,
    WIDE_OUTPUTS,
    WIDE_WEIGHTS,
    quantization_options,
)
from npu_workbench.targets.tidl.placement import place
from npu_workbench.targets.tidl.placement_options import (
    ALLOWED_NODES,
    DENIED_NODES,
    MOST_NODES,
    PLACEMENT_OPTIONS,
)
from npu_workbench.targets.tidl.releases import LINE_11_02, line_of, tools_option
from npu_workbench.targets.tidl.socs import TDA4VM, Soc
from npu_workbench.targets.tidl.versions import onnx_runtime
from npu_workbench.targets.vendor.files import as_yaml, frames_of, plain_name, rendered
from npu_workbench.targets.vendor.handoff import (
    MODEL,
    README,
    UNCHANGED,
    Build,
    Expectation,
    HandOff,
    Handover,
    SameLayers,
)
from npu_workbench.targets.vendor.layer_check import QDQ_LAYERS

Lists = Mapping[str, tuple[str, ...]]
"""Names of nodes or tensors, by the key of their option."""

_SEPARATOR = re.compile(r"[,\s]")

CONFIG, SCRIPT = "config.yaml", "compile.py"
_BUILD = Build(
    commands=(("python3", SCRIPT),),
    variables={"TIDL_TOOLS_PATH": "the tidl_tools folder that TI's setup script made for this SoC"},
    results="artifacts",
)


@dataclass(frozen=True)
class TidlModel:
    encoded: bytes
    lists: Lists
    expectation: Expectation | SameLayers
    warnings: tuple[str, ...]


def model_for_tidl(soc: Soc, tag: str, handover: Handover) -> TidlModel:
    network, scheme = handover.network, handover.precision.scheme
    candidate = Candidate.of(handover)
    refused = {node for node, each in place(soc, candidate).items() if each.placement.is_refusal}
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
    }
    renamed = _rename_for_lists(model.graph, lists)
    warnings += [
        f"{json.dumps(old)} is handed over as {new}, since TIDL splits lists at commas and spaces."
        for old, new in renamed.items()
    ]
    lists = {key: tuple(renamed.get(name, name) for name in names) for key, names in lists.items()}
    encoded = shape_inference.infer_shapes(model).SerializeToString()
    return TidlModel(
        encoded, lists, QDQ_LAYERS if handover.is_tuned else UNCHANGED, tuple(warnings)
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


def hand_off(soc: Soc, handover: Handover) -> HandOff:
    if handover.calibration is None and not is_qdq(handover.network):
        raise InputError("TIDL calibrates this model itself, and needs calibration data for that.")
    tag, name = tools_option(soc).of(handover.settings), plain_name(handover.model_name)
    model = model_for_tidl(soc, tag, handover)
    frames = frames_of(handover, FRAMES.of(handover.settings))
    inputs = {f"inputs/{index:03}.npz": _as_npz(frame) for index, frame in enumerate(frames)}
    config = {
        "compile_options": _compile_options(soc, handover, model, len(inputs)),
        "models": {name: {"path": MODEL, "runtime": "onnxrt", "inputs": list(inputs)}},
    }
    has_new_layout = line_of(tag) >= LINE_11_02
    facts = {
        "soc": soc,
        "soc_key": soc.key if has_new_layout else _old_key(soc),
        "tag": tag,
        "has_new_layout": has_new_layout,
        "build": _BUILD,
        "config": CONFIG,
        "name": name,
        "frames": len(inputs),
        "is_tuned": handover.is_tuned,
    }
    files = {
        MODEL: model.encoded,
        README: rendered("tidl/README.md", **facts),
        SCRIPT: rendered(f"tidl/{SCRIPT}", **facts),
        CONFIG: as_yaml(config),
    }
    warnings = (*model.warnings, *_about_calibration(handover, len(inputs)))
    return HandOff(files | inputs, warnings, model.expectation, _BUILD)


def _old_key(soc: Soc) -> str:
    return "am68pa" if soc is TDA4VM else soc.name


def _as_npz(frame: Arrays) -> bytes:
    """TI's loader matches arrays to inputs by their order, so no name has to become a key."""
    buffer = io.BytesIO()
    np.savez(buffer, *frame.values())
    return buffer.getvalue()


def _compile_options(
    soc: Soc, handover: Handover, model: TidlModel, frames: int
) -> dict[str, Value]:
    options = (*quantization_options(soc.has_asymmetric_quantization), *PLACEMENT_OPTIONS)
    values = {each.key: each.of(handover.settings) for each in options if each is not REFINE}
    values |= {**model.lists, FRAMES.key: frames}
    if handover.is_tuned:
        values[PREQUANTIZED.key] = True
    if not values[MOST_NODES.key]:
        del values[MOST_NODES.key]
    return {key: _as_ti_spells_it(value) for key, value in values.items() if value != ()}


def _as_ti_spells_it(value: Value) -> Value:
    if isinstance(value, tuple):
        return ",".join(value)
    return int(value) if isinstance(value, bool) else value


def _about_calibration(handover: Handover, frames: int) -> Iterator[str]:
    settings, samples = handover.settings, handover.calibration
    if is_qdq(handover.network):
        if not PREQUANTIZED.of(settings):
            yield f"The model is quantized already. Set {PREQUANTIZED.key}=1, or TIDL refuses it."
    elif samples and samples.is_random:
        yield "The inputs are random, so the compiled model will be good only for timing."
    elif frames < FRAMES.of(settings) and not handover.is_tuned:
        yield f"{FRAMES.key} is lowered to {frames}, which is all that the calibration data holds."
