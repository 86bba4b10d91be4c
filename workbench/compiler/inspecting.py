"""Put a placed network in the terms of the user's file."""

from npu_workbench.compiler.preparing import Prepared
from npu_workbench.compiler.results import Inspection, LayerOutline
from npu_workbench.model.layers import WEIGHTED, Layer
from npu_workbench.model.outline import TensorOutline
from npu_workbench.placement.verdicts import Verdicts, by_origin
from npu_workbench.quantize.precision import Precision
from npu_workbench.targets.target import Candidate


def inspect_network(prepared: Prepared, candidate: Candidate, verdicts: Verdicts) -> Inspection:
    return Inspection(
        inputs=tuple(map(TensorOutline.of, prepared.network.inputs)),
        outputs=tuple(map(TensorOutline.of, prepared.network.outputs)),
        nodes=prepared.model.outlines,
        verdicts=by_origin(prepared.model.graph, verdicts),
        layers=tuple(_outline(layer, candidate.precision, verdicts) for layer in candidate.layers),
        notices=prepared.model.notices,
    )


def _outline(layer: Layer, precision: Precision, verdicts: Verdicts) -> LayerOutline:
    is_refused = layer.head in verdicts and verdicts[layer.head].placement.is_refusal
    is_integer = layer.output.is_float and not (is_refused and precision.scheme.falls_back_in_float)
    return LayerOutline(
        layer.name,
        layer.kind,
        tuple(node.op_type for node in layer.nodes),
        layer.origins,
        weight_bits=precision.weight_bits(layer) if is_integer and layer.kind in WEIGHTED else None,
        output_bits=precision.tensor_bits(layer.output) if is_integer else None,
    )
