"""An ONNX model as a graph with fixed shapes and known constants. No node is dropped."""

import heapq
from collections import ChainMap, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import onnx
from onnx import numpy_helper

from npu_workbench.base.arrays import Shape
from npu_workbench.base.errors import InputError
from npu_workbench.model.cut import UNCUT, Cut, plan_cut
from npu_workbench.model.graph import ABSENT, Graph, Node, Tensor
from npu_workbench.model.inputs import fix_input_shapes
from npu_workbench.model.onnx.inference import Resolver, TooManyConstantsError
from npu_workbench.model.onnx.protos import (
    attribute_value,
    bodies_of,
    captured_names,
    dimensions_of,
    tensor_from,
)
from npu_workbench.model.onnx.validity import excess_in

Scope = ChainMap[str, Tensor]


@dataclass(frozen=True)
class ParsedModel:
    graph: Graph
    notices: tuple[str, ...]
    cut: Cut


def read_graph(
    model: onnx.ModelProto,
    chosen_shapes: Mapping[str, Shape],
    cut_outputs: Sequence[str] = (),
    window: int = 0,
) -> ParsedModel:
    """Nodes behind a cut stay in the graph, but need not be valid."""
    cut = plan_cut(model.graph, cut_outputs)
    declared = {
        port.name: dimensions_of(port.type)
        for port in _true_inputs(model.graph)
        if port.name not in cut.idle_inputs or port.name in chosen_shapes
    }
    shapes = fix_input_shapes(declared, chosen_shapes, window)
    opsets = {_domain(opset.domain): opset.version for opset in model.opset_import}
    if (opset := opsets.get("", 1)) not in range(1, 2**31):
        raise InputError(f"The model is damaged: there is no opset {opset}.")
    functions = tuple(function.SerializeToString() for function in model.functions)
    context = Graph((), (), (), opsets, model.ir_version, functions)
    try:
        graph = _read_within_limit(model.graph, context, shapes.fixed, cut)
    except InputError:
        raise
    except (ValueError, TypeError, KeyError) as error:
        # Raised by onnx for tensors whose bytes, sizes and type do not agree.
        raise InputError(f"The model is damaged: {error}") from error
    for name in cut.outputs:
        if graph.tensors[name].is_constant:
            raise InputError(f"Cannot cut at '{name}': it is a constant.")
    return ParsedModel(graph, shapes.notices + cut.notices, cut)


def _read_within_limit(
    proto: onnx.GraphProto, context: Graph, shapes: Mapping[str, Shape], cut: Cut
) -> Graph:
    """A model that computes far more constants than it stores is read twice: first to count."""
    counting = Resolver(context, may_pretend=True)
    try:
        graph = _Reader(context, counting).read(proto, ChainMap(), shapes, cut)
        if not counting.has_pretended:
            return graph
    except InputError as error:
        if isinstance(error.__cause__, TooManyConstantsError) or not counting.has_pretended:
            raise
    return _Reader(context, Resolver(context)).read(proto, ChainMap(), shapes, cut)


class _Reader:
    def __init__(self, context: Graph, resolver: Resolver) -> None:
        self._context = context
        self._resolver = resolver

    def read(
        self, proto: onnx.GraphProto, outer: Scope, shapes: Mapping[str, Shape], cut: Cut = UNCUT
    ) -> Graph:
        inputs = [tensor_from(port.name, port.type) for port in _true_inputs(proto)]
        inputs = [
            replace(t, shape=shapes[t.name], has_rank=True) if t.name in shapes else t
            for t in inputs
        ]
        stored = [Tensor.constant(t.name, numpy_helper.to_array(t)) for t in proto.initializer]
        self._resolver.allow_for(stored)
        for tensor in inputs + stored:
            if flaw := excess_in(tensor):
                raise InputError(f"The tensor '{tensor.name}' {flaw}")
        scope = outer.new_child({tensor.name: tensor for tensor in inputs + stored})
        declared = {port.name: port.type for port in (*proto.value_info, *proto.output)}

        nodes: list[Node] = []
        for index in _execution_order(proto):
            node = self._node(proto.node[index], index, scope, declared)
            try:
                node = self._resolver.resolve(node)
            except InputError as error:
                # A branch that is never taken may well not fit the shapes.
                if not outer and index not in cut.removed:
                    raise _with_way_out(error, node, nodes) from error
                if not outer:
                    node = replace(node, outputs=tuple(Tensor(t.name) for t in node.outputs))
            scope.update({tensor.name: tensor for tensor in node.writes})
            nodes.append(node)
        names = cut.outputs or [port.name for port in proto.output]
        outputs = [_lookup(scope, name, "The model gives") for name in names]
        inputs = [tensor for tensor in inputs if tensor.name not in cut.idle_inputs]
        return replace(
            self._context, nodes=tuple(nodes), inputs=tuple(inputs), outputs=tuple(outputs)
        )

    def _node(
        self,
        proto: onnx.NodeProto,
        index: int,
        scope: Scope,
        declared: Mapping[str, onnx.TypeProto],
    ) -> Node:
        reader = f"{proto.op_type} node '{proto.name or index}' reads"
        domain = _domain(proto.domain)
        return Node(
            proto.op_type,
            inputs=tuple(_lookup(scope, name, reader) for name in proto.input),
            outputs=tuple(
                tensor_from(name, declared[name]) if name in declared else Tensor(name)
                for name in proto.output
            ),
            attributes={entry.name: attribute_value(entry) for entry in proto.attribute},
            opset=self._context.opsets.get(domain, 1),
            origins=(index,),
            name=proto.name,
            domain=domain,
            bodies={name: self.read(body, scope, {}) for name, body in bodies_of(proto)},
            captures=tuple(_lookup(scope, name, reader) for name in captured_names(proto)),
        )


def _with_way_out(error: InputError, node: Node, earlier: Sequence[Node]) -> InputError:
    computed = {tensor.name for each in earlier for tensor in each.writes}
    names = ",".join(dict.fromkeys(t.name for t in node.variables if t.name in computed))
    hint = f"\nTo work with the part before it, set cut_outputs={names}" if names else ""
    return InputError(f"{error}{hint}")


def _lookup(scope: Scope, name: str, subject: str) -> Tensor:
    try:
        return scope[name] if name else ABSENT
    except KeyError:
        raise InputError(f"{subject} '{name}', which nothing in the model produces.") from None


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _true_inputs(proto: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Old exporters list every weight as an input."""
    stored = {tensor.name for tensor in proto.initializer}
    return [port for port in proto.input if port.name not in stored]


def _execution_order(proto: onnx.GraphProto) -> list[int]:
    """The file's order, except that a node waits for its producers."""
    producers: dict[str, int] = {}
    for index, node in enumerate(proto.node):
        for name in filter(None, node.output):
            if producers.setdefault(name, index) != index:
                raise InputError(f"Two nodes write the tensor '{name}'.")
    followers = defaultdict(list)
    waiting = []
    for index, node in enumerate(proto.node):
        before = {producers[n] for n in (*node.input, *captured_names(node)) if n in producers}
        waiting.append(len(before))
        for producer in before:
            followers[producer].append(index)

    order = []
    ready = [index for index, count in enumerate(waiting) if count == 0]
    while ready:
        order.append(heapq.heappop(ready))
        for follower in followers[order[-1]]:
            waiting[follower] -= 1
            if waiting[follower] == 0:
                heapq.heappush(ready, follower)
    if len(order) < len(waiting):
        stuck = proto.node[next(index for index, count in enumerate(waiting) if count)]
        raise InputError(f"The graph has a cycle, at or before '{stuck.name or stuck.op_type}'.")
    return order
