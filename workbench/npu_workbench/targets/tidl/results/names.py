"""From the names in TIDL's results to the nodes of the network."""

import re
from collections.abc import Iterable, Mapping

from npu_workbench.model.graph import Graph, Node
from npu_workbench.settings.options import Settings
from npu_workbench.targets.tidl.importer.optimizer import as_imported
from npu_workbench.targets.vendor.readback import Observation

_ADDED_ENDING = re.compile(
    r"(/MatMulAddFusion/?|_new_reshape|_netFormat|Net_IN|_original|/(de)?quantized|/float|/Add)$"
)
"""By onnxruntime, by TI's tools beside their format conversions, and by our QDQ hand-off."""


class ResultNames:
    def __init__(self, network: Graph, settings: Settings) -> None:
        self.network = network
        self._originals = as_imported(network, settings).originals
        # A node without a name goes by its output, which changes when it absorbs a follower.
        self._hosts = {(n.label, n.op_type): nodes[0] for n, nodes in self._originals.items()}
        self._nodes = {node.label: node for node in network.nodes}

    @property
    def expected(self) -> list[Node]:
        """The nodes that should be left when onnxruntime has optimized the network."""
        return [nodes[0] for nodes in self._originals.values()]

    def node(self, name: str, op_type: str) -> Node | None:
        found = self._hosts.get((name, op_type)) or self._nodes.get(name)
        return found or self._nodes.get(_ADDED_ENDING.sub("", name))

    def tensor(self, name: str) -> str | None:
        known = self.network.tensors
        return next((each for each in (name, _ADDED_ENDING.sub("", name)) if each in known), None)

    def with_merged(self, observed: Mapping[Node, Observation]) -> dict[Node, Observation]:
        """A node that the results leave out goes where the node that absorbed it goes."""
        merged = {
            node: observed[host]
            for host, *absorbed in self._originals.values()
            if host in observed
            for node in absorbed
        }
        return merged | dict(observed)

    def leading_to(self, outputs: Iterable[str], inputs: Iterable[str]) -> list[Node]:
        """The nodes that compute some tensors from others."""
        seen, waiting = set(inputs), list(outputs)
        found: dict[Node, None] = {}
        while waiting:
            node = self.network.producers.get(waiting.pop())
            if node and node not in found:
                found[node] = None
                waiting.extend(tensor.name for tensor in node.reads if tensor.name not in seen)
        return list(found)
