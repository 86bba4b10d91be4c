"""Look through all of a model's message before anything is built from it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import onnx

from npu_workbench.errors import InputError

MOST_NODES = 1_000_000
"""With those in bodies, and a function's once for each call, since tools inline them."""
DEEPEST_NESTING = 24
"""Of bodies and calls. Protobuf itself gives up a little deeper."""

_FunctionKey = tuple[str, str, str]


@dataclass(frozen=True)
class _Extent:
    nodes: int
    depth: int


class ProtoSurvey:
    """Raises InputError for a model that is beyond the limits, or that carries compiled code."""

    def __init__(self, model: onnx.ModelProto, name: str) -> None:
        self.external: list[onnx.TensorProto] = []
        """onnx's own search misses some, which onnxruntime would then look for by itself."""
        self._name = name
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self._extents: dict[_FunctionKey, _Extent] = {}
        if len(self._functions) < len(model.functions):
            raise InputError(f"{name} is damaged: it defines a function twice.")
        self._graph(model.graph, 0)
        for key in self._functions:
            self._call(key, 0)

    def _graph(self, graph: onnx.GraphProto, level: int) -> _Extent:
        self._note(graph.initializer, graph.sparse_initializer)
        return self._nodes(graph.node, level)

    def _call(self, key: _FunctionKey, level: int) -> _Extent:
        if key not in self._extents:
            function = self._functions[key]
            self._check(0, level)
            defaults = list(self._attributes(function.attribute_proto, level))
            parts = [self._nodes(function.node, level), *defaults]
            self._extents[key] = _Extent(sum(p.nodes for p in parts), max(p.depth for p in parts))
        return self._extents[key]

    def _nodes(self, nodes: Sequence[onnx.NodeProto], level: int) -> _Extent:
        count, depth = len(nodes), 0
        self._check(count, level)
        for node in nodes:
            if node.op_type == "EPContext":
                raise InputError(
                    f"{self._name} is compiled already: its EPContext node holds a vendor's "
                    "binary, which is never loaded from a model. Open the source model."
                )
            inner = list(self._attributes(node.attribute, level))
            if self._functions and (key := _key_of(node)) in self._functions:
                inner.append(self._call(key, level + 1))
            for extent in inner:
                count, depth = count + extent.nodes, max(depth, extent.depth + 1)
                self._check(count, level + depth)
        return _Extent(count, depth)

    def _attributes(
        self, attributes: Iterable[onnx.AttributeProto], level: int
    ) -> Iterator[_Extent]:
        """Goes by what is there, as an attribute's type may say something else."""
        for attribute in attributes:
            for field, content in attribute.ListFields():
                if field.message_type is None:
                    continue
                items = content if field.is_repeated else [content]
                match field.message_type.name:
                    case "TensorProto":
                        self._note(items, ())
                    case "SparseTensorProto":
                        self._note((), items)
                    case "GraphProto":
                        yield from (self._graph(body, level + 1) for body in items)

    def _note(
        self, dense: Iterable[onnx.TensorProto], sparse: Iterable[onnx.SparseTensorProto]
    ) -> None:
        tensors = (*dense, *(part for each in sparse for part in (each.values, each.indices)))
        self.external += [t for t in tensors if t.data_location == onnx.TensorProto.EXTERNAL]

    def _check(self, nodes: int, depth: int) -> None:
        if nodes > MOST_NODES:
            raise InputError(f"{self._name} has over {MOST_NODES:,} nodes, which is the limit.")
        if depth > DEEPEST_NESTING:
            raise too_deep(self._name)


def too_deep(name: str) -> InputError:
    return InputError(
        f"{name} nests subgraphs or functions over {DEEPEST_NESTING} deep, which is the limit."
    )


def _key_of(node: onnx.NodeProto) -> _FunctionKey:
    return node.domain, node.op_type, node.overload
