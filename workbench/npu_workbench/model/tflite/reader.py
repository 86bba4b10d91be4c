"""A TFLite model as two graphs: its own operators, to show, and the ONNX nodes that they mean."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import onnx

from npu_workbench.base.arrays import Shape
from npu_workbench.base.errors import InputError
from npu_workbench.base.wording import some_of
from npu_workbench.model.cut import Cut, plan_cut
from npu_workbench.model.graph import ABSENT, Graph, Node, Tensor
from npu_workbench.model.inputs import fix_input_shapes
from npu_workbench.model.onnx.inference import Resolver
from npu_workbench.model.onnx.reader import ParsedModel
from npu_workbench.model.onnx.validity import excess_in
from npu_workbench.model.tflite.arithmetic import ARITHMETIC
from npu_workbench.model.tflite.movement import MOVEMENT
from npu_workbench.model.tflite.records import DOMAIN, Operator, TfliteModel
from npu_workbench.model.tflite.translation import Translation, Untranslatable, declared
from npu_workbench.model.tflite.weighted import WEIGHTED

TRANSLATORS = WEIGHTED | ARITHMETIC | MOVEMENT

_COMPILED_BY = {"ethos-u": "Vela", "edgetpu-custom-op": "the Edge TPU compiler"}
_USUAL_OPSET, _NEWER_OPSET = (18, 8), (21, 10)
"""With their IR versions. Most vendors read the first. GELU and 16-bit tensors need the second."""


@dataclass(frozen=True)
class ParsedTflite:
    parsed: ParsedModel
    written: Graph
    """A node for each operator, with the file's names and axes."""


def read_tflite(
    model: TfliteModel,
    chosen_shapes: Mapping[str, Shape],
    cut_outputs: Sequence[str] = (),
    window: int = 0,
) -> ParsedTflite:
    """Operators behind a cut are shown, but need not be valid."""
    _check(model)
    cut = plan_cut(_connections(model), cut_outputs)
    ports = [model.tensors[name] for name in model.inputs]
    open_shapes = {
        port.name: tuple("?" if a in port.open_axes else n for a, n in enumerate(port.shape))
        for port in ports
        if port.name not in cut.idle_inputs or port.name in chosen_shapes
    }
    shapes = fix_input_shapes(open_shapes, chosen_shapes, window)
    kept = _cut(_resized(model, shapes.fixed), cut)
    context = _context(kept)
    translation, obstacles = _translated(kept, context)

    known = {name: translation.in_file(name) or declared(t) for name, t in model.tensors.items()}
    for name in kept.outputs:
        if translation.in_file(name) is None:
            raise InputError(f"The model gives '{name}', which nothing in it produces.")
        if name in cut.outputs and known[name].is_constant:
            raise InputError(f"Cannot cut at '{name}': it is a constant.")
    if kept.content is None:
        kept = _resized(kept, {name: t.shape for name, t in known.items() if t.is_static})
    inputs, outputs = (tuple(known[name] for name in ends) for ends in (kept.inputs, kept.outputs))
    graph = replace(context, inputs=inputs, outputs=outputs)
    nodes = tuple(_as_written(operator, model, known) for operator in model.operators)
    notices = (*shapes.notices, *cut.notices, *_notices(kept, obstacles, bool(translation.state)))
    meaning = replace(
        graph,
        nodes=tuple(translation.nodes),
        inputs=(*inputs, *(before for before, _ in translation.state)),
        outputs=(*outputs, *(after for _, after in translation.state)),
        tflite=kept,
    )
    return ParsedTflite(ParsedModel(meaning, notices, cut), replace(graph, nodes=nodes))


def _check(model: TfliteModel) -> None:
    for operator in model.operators:
        if operator.is_custom and (compiler := _COMPILED_BY.get(operator.kind)):
            raise InputError(
                f"The model is compiled already: its {operator.kind} operator holds what "
                f"{compiler} made of it. Open the source model."
            )
    if not (model.inputs and model.outputs) or "" in model.inputs + model.outputs:
        raise InputError("The model is damaged: it lacks an input or an output.")


def _connections(model: TfliteModel) -> onnx.GraphProto:
    constants = (name for name, tensor in model.tensors.items() if tensor.data is not None)
    return onnx.GraphProto(
        node=[onnx.NodeProto(input=op.inputs, output=op.outputs) for op in model.operators],
        input=[onnx.ValueInfoProto(name=name) for name in model.inputs],
        initializer=[onnx.TensorProto(name=name) for name in constants],
    )


def _resized(model: TfliteModel, shapes: Mapping[str, Shape]) -> TfliteModel:
    changed = {
        name: replace(model.tensors[name], shape=shape, open_axes=())
        for name, shape in shapes.items()
        if shape != model.tensors[name].shape
    }
    return replace(model, tensors={**model.tensors, **changed}, content=None) if changed else model


def _cut(model: TfliteModel, cut: Cut) -> TfliteModel:
    if not cut.outputs:
        return model
    return TfliteModel(
        model.tensors,
        tuple(op for index, op in enumerate(model.operators) if index not in cut.removed),
        tuple(name for name in model.inputs if name not in cut.idle_inputs),
        cut.outputs,
    )


def _context(model: TfliteModel) -> Graph:
    types = {t.dtype for t in model.tensors.values() if t.is_quantized}
    is_newer = "int16" in types or any(op.kind == "GELU" for op in model.operators)
    opset, ir_version = _NEWER_OPSET if is_newer else _USUAL_OPSET
    return Graph((), (), (), {"": opset, DOMAIN: 1}, ir_version)


def _translated(model: TfliteModel, context: Graph) -> tuple[Translation, dict[Operator, str]]:
    """With the reason for each operator that has no translation."""
    for tensor in map(declared, model.tensors.values()):
        if flaw := excess_in(tensor):
            raise InputError(f"The tensor '{tensor.name}' {flaw}")
    resolver = Resolver(replace(context, opsets={"": context.opsets[""]}))
    resolver.allow_for(declared(t) for t in model.tensors.values() if t.data is not None)
    translation, obstacles = Translation(model, context, resolver), {}
    for operator in model.operators:
        translation.begin(operator)
        try:
            _translate(translation)
        except Untranslatable as obstacle:
            obstacles[operator] = str(obstacle)
            translation.keep_opaque()
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:
            cause = str(error).rpartition(" is not valid: ")[2]
            subject = f"The {operator.kind} operator '{operator.name}'"
            raise InputError(f"{subject} is not valid: {cause}") from error
        translation.finish()
    return translation, obstacles


def _translate(translation: Translation) -> None:
    operator = translation.operator
    if operator.is_custom:
        raise Untranslatable("it is a custom operator")
    if operator.kind not in TRANSLATORS:
        raise Untranslatable("this builtin is not implemented")
    inputs = (translation.input(at) for at, name in enumerate(operator.inputs) if name)
    if not all(tensor.is_static and tensor.dtype for tensor in inputs):
        raise Untranslatable("only a run can tell the shape of what it reads")
    TRANSLATORS[operator.kind](translation)
    if not all(map(translation.in_file, operator.outputs)):
        raise ValueError("it has too many outputs.")


def _as_written(operator: Operator, model: TfliteModel, known: Mapping[str, Tensor]) -> Node:
    attributes = dict(operator.options)
    if operator.outputs and (scales := model.tensors[operator.name].scales):
        attributes |= {"output scale": scales.scale, "output zero point": scales.zero_point}
    return Node(
        operator.kind,
        tuple(known.get(name, ABSENT) for name in operator.inputs),
        tuple(known[name] for name in operator.outputs),
        attributes,
        operator.version,
        operator.origins,
        operator.name,
        DOMAIN,
    )


def _notices(
    model: TfliteModel, obstacles: Mapping[Operator, str], has_state: bool
) -> Iterator[str]:
    for port in (model.tensors[name] for name in model.inputs):
        if port.is_quantized:
            yield f"Input '{port.name}' takes {port.dtype} values, with {port.scales}."
    if obstacles:
        first, reason = next(iter(obstacles.items()))
        computed = {name for operator in model.operators for name in operator.outputs}
        names = ",".join(name for name in dict.fromkeys(first.inputs) if name in computed)
        kinds = dict.fromkeys(
            operator.kind for operator in obstacles if operator.kind != first.kind
        )
        yield (
            f"The {first.kind} operator '{first.name}' can be shown and placed, but not run here: "
            f"{reason}."
            + f" The same goes for {some_of(kinds)}." * bool(kinds)
            + f" To work with the part before it, set cut_outputs={names}" * bool(names)
        )
    if has_state:
        yield "The LSTM takes one step a run, so its variables are inputs and outputs here."
    elif any(operator.kind == "UNIDIRECTIONAL_SEQUENCE_LSTM" for operator in model.operators):
        yield (
            "The LSTM starts each sample from zeros. LiteRT keeps its state between runs, so on "
            "the device reset its variables before each one."
        )
