"""The ONNX models that Qualcomm's compiler is given."""

from npu_workbench.model.graph import Graph
from npu_workbench.model.layers import fuse
from npu_workbench.model.prequantized import is_prequantized
from npu_workbench.model.writing import to_onnx
from npu_workbench.program.program import Program
from npu_workbench.quantize.plan import plan_for
from npu_workbench.quantize.precision import plan_precision
from npu_workbench.quantize.qdq_export import export_qdq
from npu_workbench.targets.enpu.scheme import ACTIVATION_BITS
from npu_workbench.targets.htp.scheme import htp_scheme
from npu_workbench.targets.htp.workarounds import work_around

_ANY_RANGE = (-4.0, 4.0)


def quantized_model(network: Graph, program: Program) -> bytes:
    model = to_onnx(network) if is_prequantized(network) else export_qdq(network, program)
    return work_around(model).SerializeToString()


def stand_in(network: Graph, activation_bits: int) -> bytes:
    """The quantized model with made-up ranges. The compiler decides by types, not by scales."""
    if is_prequantized(network):
        return work_around(to_onnx(network)).SerializeToString()
    precision = plan_precision(fuse(network), htp_scheme({ACTIVATION_BITS.key: activation_bits}))
    activations = (t for t in network.tensors.values() if t.is_float and not t.is_constant)
    ranges = {tensor.name: _ANY_RANGE for tensor in activations if tensor.size}
    return quantized_model(network, plan_for(network, precision, lambda _: False, ranges).program())
