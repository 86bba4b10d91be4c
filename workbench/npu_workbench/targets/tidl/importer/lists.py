"""The deny and allow lists. TI's tools ignore a name that they do not find; here it is an error."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from npu_workbench.base.errors import InputError, unknown_name
from npu_workbench.model.graph import Graph, Node
from npu_workbench.settings.options import NameList, Settings
from npu_workbench.targets.tidl.detection.layer import replaced_nodes
from npu_workbench.targets.tidl.importer.layer_table import LATER_OPERATORS, LAYERS
from npu_workbench.targets.tidl.placement_options import (
    ALLOWED_NODES,
    DENIED_NODES,
    DENIED_TYPES,
    OLD_DENIED_TYPES,
)
from npu_workbench.tasks.tail import precise_tail


@dataclass(frozen=True)
class NodeLists:
    denied_nodes: frozenset[str]
    denied_types: frozenset[str]
    allowed_nodes: frozenset[str]
    tail: frozenset[str]
    """The hand-off denies these nodes too, unless an allow list decides."""

    def denies(self, node: Node) -> bool:
        return node.label in self.denied_nodes or node.op_type in self.denied_types

    def omits(self, node: Node) -> bool:
        return bool(self.allowed_nodes) and node.label not in self.allowed_nodes


def denied_tail(settings: Settings, graph: Graph) -> tuple[str, ...]:
    tail = (
        ()
        if ALLOWED_NODES.of(settings) or replaced_nodes(graph, settings)
        else precise_tail(graph, settings)
    )
    return tuple(node.label for node in tail)


def read_lists(settings: Settings, graph: Graph) -> NodeLists:
    labels = {node.label for node in graph.nodes}
    operators = {node.op_type for node in graph.nodes} | LAYERS.keys() | LATER_OPERATORS
    operators |= _onnx_operators()

    def names(option: NameList, kind: str, known: Collection[str]) -> frozenset[str]:
        for name in option.of(settings):
            if name not in known:
                cause = unknown_name(kind, name, sorted(known))
                aside = " Constants and cut nodes cannot be listed." * (kind == "node")
                raise InputError(f"{option.key}: {cause}{aside}")
        return frozenset(option.of(settings))

    lists = NodeLists(
        names(DENIED_NODES, "node", labels),
        names(DENIED_TYPES, "operator", operators) | names(OLD_DENIED_TYPES, "operator", operators),
        names(ALLOWED_NODES, "node", labels),
        frozenset(denied_tail(settings, graph)),
    )
    if lists.allowed_nodes and (lists.denied_nodes or lists.denied_types):
        raise InputError(f"TIDL takes {ALLOWED_NODES.key} or deny lists, not both. Clear one.")
    return lists


@cache
def _onnx_operators() -> frozenset[str]:
    """One list of operators serves many models, so it may name those that this one lacks."""
    from onnx.defs import get_all_schemas  # late, since the window imports the targets

    return frozenset(schema.name for schema in get_all_schemas())
