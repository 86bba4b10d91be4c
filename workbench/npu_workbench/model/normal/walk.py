"""Bring a graph to normal form in one walk. Every node keeps its origin, and its name."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from onnx import inliner

from npu_workbench.base.arrays import Array, Shape
from npu_workbench.base.errors import InputError
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.normal.forms import Change, Form, Rewording
from npu_workbench.model.normal.idle import IDLE_FORMS
from npu_workbench.model.normal.masks import moderated
from npu_workbench.model.normal.quantized import (
    DYNAMIC_FORM,
    QUANTIZED_FORMS,
    is_quantized,
    opset_needed,
)
from npu_workbench.model.normal.scikit import SCIKIT_FORMS
from npu_workbench.model.onnx.conversion import at_opset
from npu_workbench.model.onnx.inference import Resolver
from npu_workbench.model.onnx.names import redirect_reads
from npu_workbench.model.onnx.protos import attribute_value, function_names, node_proto
from npu_workbench.model.onnx.reader import read_graph
from npu_workbench.model.onnx.writer import to_onnx
from npu_workbench.model.rewrites.edit import fresh_name

Scope = dict[str, Tensor]
"""What stands for each tensor of a graph or of a body, by the name that it has there."""
_COMPOSITES = frozenset({"Attention", "RotaryEmbedding"})
"""No target has them, and ONNX defines them by plainer operators."""
_STANDARD_OPSET = 13
"""For a model that has only operators of other domains."""


@dataclass(frozen=True, eq=False)
class NormalForm:
    graph: Graph
    """Only the nodes that must run."""
    changes: Mapping[int, Change]
    """By origin."""
    shapes: Mapping[str, Shape]
    """For the tensors of the graph as written that had none, as behind an If."""
    notices: tuple[str, ...]
    """Of changes that the user will notice in the outputs."""

    def is_inlined(self, origin: int) -> bool:
        """Whether the nodes of this origin are the user's own, from a branch or a function."""
        return self.changes.get(origin) in (Change.BRANCH, Change.INLINED)


def normal_form(graph: Graph, known: Mapping[str, Array]) -> NormalForm:
    """The inputs whose values are `known` become constants."""
    graph = replace(graph, opsets={"": _STANDARD_OPSET, **graph.opsets})
    graph = _at_least(graph.needed(), opset_needed(graph))
    walk = _Walk(graph)
    scope = {**graph.tensors, **{name: Tensor.constant(name, v) for name, v in known.items()}}
    walk.through(graph.nodes, scope)
    outputs = walk.as_outputs({port.name: scope[port.name] for port in graph.outputs})
    inputs = tuple(port for port in graph.inputs if port.name not in known)
    walked = replace(graph, nodes=tuple(walk.nodes), inputs=inputs, outputs=outputs).pruned()
    normal, masking = moderated(walked)
    changes = {origin: Change.MASK for node in masking for origin in node.origins} | walk.changes
    unsized = (t.name for t in graph.tensors.values() if not (t.is_static or t.container_type))
    shapes = {name: scope[name].shape for name in unsized if scope[name].is_static}
    notices = tuple(dict.fromkeys(walk.notices))
    return NormalForm(_without_idle_domains(normal), changes, shapes, notices)


class _Walk:
    def __init__(self, graph: Graph) -> None:
        self.nodes: list[Node] = []
        self.changes: dict[int, Change] = {}
        self.notices: list[str] = []
        self._graph, self._names = graph, set(graph.tensors)
        self._producers: dict[str, Node] = {}
        self._functions = function_names(graph) | _COMPOSITES
        self._resolver = Resolver(graph)
        self._resolver.allow_for(t for t in graph.tensors.values() if t.is_constant)
        self._forms: dict[str, list[Form]] = defaultdict(list)
        for form in (
            *IDLE_FORMS,
            *SCIKIT_FORMS,
            DYNAMIC_FORM,
            *(QUANTIZED_FORMS * is_quantized(graph)),
        ):
            for op in form.ops:
                self._forms[op].append(form)

    def through(self, nodes: Sequence[Node], scope: Scope, owner: Node | None = None) -> None:
        """The nodes of a body descend from its `owner`, and get names that are not in use."""
        for written in nodes:
            node = self._in_scope(written, scope, owner)
            is_joint = owner and node.op == "Identity"
            results = node.inputs if is_joint else self._inlined(written, node, scope)
            results = results or self._reworded(node)
            scope.update(zip((tensor.name for tensor in written.writes), results, strict=True))

    def as_outputs(self, results: Mapping[str, Tensor]) -> tuple[Tensor, ...]:
        """Outputs keep their names, also where the nodes that wrote them are gone."""
        kept = {*results, *(tensor.name for node in self.nodes for tensor in node.captures)}
        outputs = {name: replace(tensor, name=name) for name, tensor in results.items()}
        renamed: dict[str, Tensor] = {}
        for name, tensor in results.items():
            if tensor.name == name or tensor.is_constant:
                continue
            if tensor.name in self._producers and tensor.name not in kept | renamed.keys():
                renamed[tensor.name] = outputs[name]
            else:
                origins, opset = self._graph.producers[name].origins, self._graph.opsets[""]
                self._emit(Node("Identity", (tensor,), (outputs[name],), {}, opset, origins))
        self.nodes = [node.rewired(renamed) for node in self.nodes]
        return tuple(outputs[port.name] for port in self._graph.outputs)

    def _in_scope(self, written: Node, scope: Scope, owner: Node | None) -> Node:
        """A node is resolved again if more is known of what it reads than when it was read."""
        for tensor in written.reads:
            if tensor.name not in scope:
                scope[tensor.name] = self._renamed(tensor)
        if not owner and all(scope[tensor.name] is tensor for tensor in written.reads):
            return written
        node = replace(
            written,
            inputs=tuple(scope.get(tensor.name, tensor) for tensor in written.inputs),
            captures=tuple(scope[tensor.name] for tensor in written.captures),
        )
        if owner:
            # What a body declares may be left from other shapes than the model now has.
            outputs = (self._renamed(Tensor(t.name, t.dtype)) for t in written.outputs)
            node = replace(node, outputs=tuple(outputs), origins=owner.origins)
        if node.captures:
            proto = node_proto(written)
            redirect_reads(proto, {t.name: scope[t.name].name for t in written.captures})
            node = replace(node, attributes={a.name: attribute_value(a) for a in proto.attribute})
        is_as_read = list(map(_facts, node.reads)) == list(map(_facts, written.reads))
        return node if is_as_read and not owner else self._resolver.resolve(node)

    def _inlined(self, written: Node, node: Node, scope: Scope) -> Sequence[Tensor]:
        if node.op == "If" and (condition := node.inputs[0].value) is not None:
            change = Change.BRANCH
            body = node.bodies.get("then_branch" if condition.any() else "else_branch")
            inner = {tensor.name: scope[tensor.name] for tensor in written.captures}
        elif node.op in self._functions:
            change, body = Change.INLINED, self._expanded(node)
            inner = {tensor.name: tensor for tensor in node.reads}
        else:
            return ()
        if body is None or len(body.outputs) != len(node.writes):
            return ()
        self.through(body.needed().nodes, inner, owner=node)
        self.changes.update(dict.fromkeys(node.origins, change))
        return [inner.get(port.name) or self._renamed(port) for port in body.outputs]

    def _expanded(self, call: Node) -> Graph | None:
        try:
            model = inliner.inline_local_functions(to_onnx(self._graph.excerpt([call])))
            composites = [("", op) for op in _COMPOSITES]
            model = inliner.inline_selected_functions(
                model, composites, inline_schema_functions=True
            )
            body = read_graph(model, {}).graph
        except (InputError, RuntimeError):
            return None
        return None if any(node.op in self._functions for node in body.nodes) else body

    def _reworded(self, node: Node) -> Sequence[Tensor]:
        for form in self._forms.get(node.op, ()):
            standard = replace(node, opset=self._graph.opsets[""])
            new = Rewording(standard, self._resolver.resolve, self._names, self._producers)
            is_typed = all(tensor.dtype for tensor in node.reads)
            if not is_typed or (results := form.rewrite(node, new)) is None:
                continue
            results = [results] if isinstance(results, Tensor) else results[: len(node.writes)]
            results = new.write_as(results, [tensor.name for tensor in node.writes])
            for each in new.nodes:
                self._emit(each)
            self.notices += new.notices
            self.changes.update(dict.fromkeys(node.origins, form.change))
            return results
        self._emit(node)
        return node.writes

    def _emit(self, node: Node) -> None:
        self.nodes.append(node)
        self._producers.update((tensor.name, node) for tensor in node.writes)

    def _renamed(self, tensor: Tensor) -> Tensor:
        return replace(tensor, name=tensor.name and fresh_name(tensor.name, self._names))


def _facts(tensor: Tensor) -> object:
    return tensor.dtype, tensor.shape, tensor.has_rank, tensor.is_constant


def _at_least(graph: Graph, opset: int) -> Graph:
    """ONNX's converter keeps the names of tensors, which lead back to the origins."""
    if graph.opsets[""] >= opset:
        return graph
    raised = read_graph(at_opset(to_onnx(graph), opset), {}).graph
    origins = {name: node.origins for name, node in graph.producers.items()}
    nodes = []
    for node in reversed(raised.nodes):
        own = origins.get(node.output.name, ())
        for tensor in node.reads:
            origins.setdefault(tensor.name, own)
        nodes.append(replace(node, origins=own))
    return replace(raised, nodes=tuple(reversed(nodes)))


def _without_idle_domains(graph: Graph) -> Graph:
    """A vendor's tool may refuse a model that only names a domain which it lacks."""
    functions = function_names(graph)
    if any(node.bodies or node.op in functions for node in graph.nodes):
        return graph
    used = {"", *(node.domain for node in graph.nodes)}
    opsets = {domain: version for domain, version in graph.opsets.items() if domain in used}
    return replace(graph, opsets=opsets, functions=())
