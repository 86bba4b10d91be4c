"""What a model's inputs are for, as far as its graph tells: state, or the choice of a branch."""

import re
from collections import deque
from collections.abc import Collection, Mapping
from difflib import SequenceMatcher

from npu_workbench.model.graph import UNKNOWN, Graph, Tensor
from npu_workbench.model.operators import RECURRENT

_STATE_PORTS = {5: 1, 6: 2}
"""For each input of a recurrent node that is state, the output that carries it on."""
_TIME_WORDS = re.compile(
    r"input|output|initial|init|present|past|previous|prev|next|new|last|final|updated|out|in"
)
_RATE_NAMES = re.compile(r"sr|fs|(sampl(e|ing).?)?rate", re.IGNORECASE)


def selectors(graph: Graph) -> dict[str, tuple[float, ...]]:
    """The inputs of one value that decide an If, each with the numbers that it is compared with."""
    found: dict[str, tuple[float, ...]] = {}
    for node in graph.nodes:
        deciding = _inputs_behind(node.input(0), graph) if node.op == "If" else []
        for port in deciding if all(each.size == 1 for each in deciding) else ():
            tests = (each for each in graph.consumers[port.name] if each.op == "Equal")
            numbers = (t for test in tests for t in test.inputs if t.is_constant and t.size == 1)
            found[port.name] = tuple(tensor.contents.item() for tensor in numbers)
    return found


def is_sample_rate(port: Tensor) -> bool:
    return port.size == 1 and _RATE_NAMES.fullmatch(port.name) is not None


def likely_state(graph: Graph, taken: Collection[str] = ()) -> dict[str, str]:
    """For each input that seems to be state, the output that feeds it.

    That output has its shape and depends on it. Of several, a like name decides, and then the
    shortest way through the graph. Inputs and outputs that are `taken` are left out.
    """
    inputs = [port for port in graph.inputs if port.name not in taken]
    outputs = [port for port in graph.outputs if port.name not in taken]
    ranked = []
    for port in inputs:
        distances = _distances_from(port, graph)
        for output in outputs:
            if output.name in distances and _fits(output, port):
                likeness = SequenceMatcher(None, port.name, output.name).ratio()
                is_namesake = _stem(port.name) == _stem(output.name) != ""
                rank = (not is_namesake, distances[output.name], -likeness)
                # The first input is the data and an only output the result, unless named as state.
                if is_namesake or (len(graph.outputs) > 1 and port is not graph.inputs[0]):
                    ranked.append((rank, port.name, output.name))
    signal = _signal_among(inputs, {port for _, port, _ in ranked})
    wires: dict[str, str] = {}
    for _, port_name, output_name in sorted(ranked, key=lambda each: each[0]):
        if port_name != signal and output_name not in wires.values():
            wires.setdefault(port_name, output_name)
    return {port.name: wires[port.name] for port in inputs if port.name in wires}


def _signal_among(inputs: list[Tensor], may_be_state: Collection[str]) -> str | None:
    """The input that is left to take the data. A single value after the first is a parameter."""
    ports = [port for port in inputs if not is_sample_rate(port)]
    names = [port.name for port in ports if port.size > 1 or port is ports[0]]
    return min(names, key=lambda name: name in may_be_state, default=None)


def _fits(output: Tensor, port: Tensor) -> bool:
    if output.dtype != port.dtype or (output.has_rank and output.rank != port.rank):
        return False
    return all(size in (UNKNOWN, own) for size, own in zip(output.shape, port.shape, strict=False))


def _stem(name: str) -> str:
    """h0, hn, h_out and next_h are all h."""
    words = re.findall(r"[A-Z]?[a-z]+", name)
    stem = "".join(word for word in map(str.lower, words) if not _TIME_WORDS.fullmatch(word))
    return stem[0] if len(stem) == 2 and stem[1] in "nt" else stem


def _distances_from(port: Tensor, graph: Graph) -> Mapping[str, int]:
    """In nodes. Within a recurrent one, h leads to h and c to c."""
    distances, waiting = {port.name: 0}, deque([port.name])
    while waiting:
        name = waiting.popleft()
        for node in graph.consumers.get(name, ()):
            own = [out for at, out in _STATE_PORTS.items() if node.input(at).name == name]
            for position, tensor in enumerate(node.outputs):
                is_detour = node.op in RECURRENT and position not in own
                distance = distances[name] + 1 + is_detour * len(graph.nodes)
                if tensor.name and distance < distances.get(tensor.name, distance + 1):
                    distances[tensor.name] = distance
                    waiting.append(tensor.name)
    return distances


def _inputs_behind(tensor: Tensor, graph: Graph) -> list[Tensor]:
    names, waiting = {tensor.name}, [tensor]
    while waiting:
        source = waiting.pop()
        node = None if source.is_constant else graph.producers.get(source.name)
        new = [each for each in node.variables if each.name not in names] if node else []
        names.update(each.name for each in new)
        waiting += new
    return [port for port in graph.inputs if port.name in names]
