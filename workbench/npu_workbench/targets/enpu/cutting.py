"""Find the cut that leaves a model without its blocked nodes."""

from collections.abc import Collection

from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.targets.enpu.rules import MOST_AXES, is_one_sample


def unblocking_cut(graph: Graph, blocked: Collection[Node]) -> list[str]:
    """The outputs of the largest head of the graph that compiles. Empty if nothing is left."""
    running = [node for node in graph.nodes if not node.is_constant]
    dropped = set(blocked)
    while True:
        ends = _ends_before(dropped, running, graph)
        # What becomes an output must be fit to be one, or its producer goes too.
        unfit = {graph.producers[tensor.name] for tensor in ends if not _can_be_output(tensor)}
        if not unfit:
            return [tensor.name for tensor in ends]
        dropped |= unfit


def _ends_before(dropped: Collection[Node], running: list[Node], graph: Graph) -> list[Tensor]:
    kept: list[Tensor] = []
    lost: set[str] = set()
    wanted = {tensor.name for tensor in graph.outputs}
    for node in running:
        reads = {tensor.name for tensor in node.variables}
        if node in dropped or not reads.isdisjoint(lost):
            lost.update(tensor.name for tensor in node.writes)
            wanted |= reads
        else:
            kept += node.writes
    return [tensor for tensor in kept if tensor.name in wanted]


def _can_be_output(tensor: Tensor) -> bool:
    return tensor.rank <= MOST_AXES and is_one_sample(tensor)
