"""The model that TI's compiler gets, and what its user should know about it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from npu_workbench.base.wording import some_of
from npu_workbench.data.samples import Samples
from npu_workbench.model.graph import Graph
from npu_workbench.model.layers import Layer
from npu_workbench.model.onnx.writer import to_onnx
from npu_workbench.model.quantized.integer_form import IntegerLayer, OutputScaling, integer_form
from npu_workbench.model.quantized.qdq_form import is_qdq
from npu_workbench.program import ops
from npu_workbench.program.program import Program
from npu_workbench.quantize.scheme import FLOAT_OUTPUT_OPS
from npu_workbench.targets.target import Candidate
from npu_workbench.targets.tinpu.export import export_integer_form
from npu_workbench.targets.tinpu.scheme import OUTPUT_INT
from npu_workbench.targets.tinpu.sites import RESIDUAL_SPAN, sites_of
from npu_workbench.targets.tinpu.writer import is_exact_in_float32, only_adds
from npu_workbench.targets.vendor.handoff import Baseline, Expectation, Handover
from npu_workbench.tasks.catalog import task_of
from npu_workbench.tasks.classification import Classification

_RARELY_A_STEP_APART = 40


@dataclass(frozen=True)
class NpuModel:
    encoded: bytes
    expectation: Expectation
    warnings: tuple[str, ...]

    @property
    def output_int(self) -> bool:
        return bool(self.expectation.output_scales)


def model_for_ti(handover: Handover) -> NpuModel:
    if is_qdq(handover.network):
        warning = (
            "The model is in QDQ form and is handed on as it is. TI's compiler turns that into "
            "code for the CPU; open the float model to use the NPU."
        )
        encoded = to_onnx(handover.network).SerializeToString()
        model = NpuModel(encoded, Expectation(Baseline.FLOAT), (warning,))
    elif layers := integer_form(handover.network):
        model = _handed_on(handover, layers)
    else:
        model = _exported(handover)
    return replace(model, warnings=(*model.warnings, *_about_outputs(handover, model)))


def is_regression(network: Graph, samples: Samples | None) -> bool:
    """Which ModelMaker tells from classification, and from nothing else."""
    has_softmax = any(node.op in FLOAT_OUTPUT_OPS for node in network.nodes)
    return not (
        has_softmax or isinstance(task_of(network.outputs[0].shape, samples), Classification)
    )


def _exported(handover: Handover) -> NpuModel:
    program = handover.program
    labels = {t.name: layer.head.label for layer in handover.layers for t in layer.outputs}
    scales = _output_scales(program) if OUTPUT_INT.of(handover.settings) else {}
    model = export_integer_form(handover.network, program, labels, output_int=bool(scales))

    def named(found: Iterable[ops.BaseOp]) -> list[str]:
        return [labels[program.buffers[op.outputs[0]].tensor] for op in found]

    accumulating = [op for op in program.ops if isinstance(op, ops.LinearOp)]
    inexact = named(op for op in accumulating if not is_exact_in_float32(op.requantize))
    findings = {
        "The sum of {} rescales its operands, which the NPU's residual form cannot. It is "
        "written exactly and will run on the CPU, although it is shown on the NPU.": named(
            _rescaled_residuals(handover)
        ),
        "The activation of {} clips to less than 8 bits. That is a step of its own, which "
        "will run on the CPU.": named(op for op in accumulating if _clips_narrowly(op, program)),
        "The integers of {} can outgrow float32, so onnxruntime may now and then be one step "
        "from the emulator. The NPU computes with integers.": inexact,
    }
    warnings = tuple(text.format(some_of(names)) for text, names in findings.items() if names)
    least = _RARELY_A_STEP_APART if inexact else None
    expectation = Expectation(Baseline.EMULATOR, least, output_scales=scales)
    return NpuModel(model.SerializeToString(), expectation, warnings)


def _handed_on(handover: Handover, layers: Iterable[Layer]) -> NpuModel:
    """An export of TI's wrapper keeps its nodes. Only the output scales may go."""
    network = handover.network
    scales: dict[str, float] = {}
    if OUTPUT_INT.of(handover.settings):
        network, scales = _without_output_scales(network, layers)
    expectation = Expectation(Baseline.EMULATOR, output_scales=scales)
    return NpuModel(to_onnx(network).SerializeToString(), expectation, ())


def _without_output_scales(
    network: Graph, layers: Iterable[Layer]
) -> tuple[Graph, dict[str, float]]:
    scales: dict[str, float] = {}
    unscaled = {}
    for layer in layers:
        if isinstance(layer, IntegerLayer):
            scales |= {tensor.name: 1.0 for tensor in layer.outputs}
        elif isinstance(layer, OutputScaling) and layer.name not in network.consumers:
            scales[layer.name] = layer.factor
            unscaled[layer.head] = replace(layer.head, op_type="Identity", inputs=layer.inputs)
    if any(tensor.name not in scales for tensor in network.outputs):
        return network, {}
    nodes = tuple(unscaled.get(node, node) for node in network.nodes)
    return replace(network, nodes=nodes), {t.name: scales[t.name] for t in network.outputs}


def _output_scales(program: Program) -> Mapping[str, float]:
    """Empty unless every output can be left as integers."""
    read = {name for op in program.ops for name in op.inputs}
    forms = {name: program.integer_form(name) for name in program.outputs if name not in read}
    scales = {name: buffer.grid.scale for name, buffer in forms.items() if buffer}
    return scales if len(scales) == len(program.outputs) else {}


def _about_outputs(handover: Handover, model: NpuModel) -> Iterator[str]:
    if model.output_int and is_regression(handover.network, handover.calibration):
        yield (
            f"{OUTPUT_INT.key} is set, but this looks like a regression model. TI's library will "
            "return integer steps, not values; the README gives the scale to multiply them by."
        )
    if OUTPUT_INT.of(handover.settings) and not model.output_int:
        yield f"{OUTPUT_INT.key} is left off, because an output of the model is computed in float."


def _rescaled_residuals(handover: Handover) -> Iterator[ops.Sum]:
    program = handover.program
    candidate = Candidate.of(handover)
    branches = {site.last.name: site.layer.name for site in sites_of(candidate) if site.residual}
    holders = program.holders
    for op in program.ops:
        branch = branches.get(program.buffers[op.outputs[0]].tensor)
        if branch and isinstance(op, ops.Sum):
            grid = holders[branch].grid
            if not only_adds(op) or (grid.lowest, grid.highest) != RESIDUAL_SPAN:
                yield op


def _clips_narrowly(op: ops.Accumulating, program: Program) -> bool:
    grid = program.encoding(op.outputs[0])
    return (op.requantize.low, op.requantize.high) != (grid.lowest, grid.highest)
