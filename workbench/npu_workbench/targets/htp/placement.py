"""Ask Qualcomm's compiler where each node runs."""

import re
from dataclasses import replace
from functools import lru_cache

from npu_workbench.model.graph import QUANTIZERS, Graph, Node
from npu_workbench.model.layers import fuse
from npu_workbench.placement.verdicts import Placement, Verdict, Verdicts, worst
from npu_workbench.settings.options import Settings
from npu_workbench.targets.enpu.scheme import ACTIVATION_BITS
from npu_workbench.targets.htp import reasons
from npu_workbench.targets.htp.library import Assignment
from npu_workbench.targets.htp.models import in_users_words, marked, node_named, nodes_in, stand_in
from npu_workbench.targets.htp.process import LibraryError
from npu_workbench.targets.htp.scheme import COMPILE_SECONDS
from npu_workbench.targets.htp.socs import HtpSoc
from npu_workbench.targets.htp.tools import compile_for, require_library

_UNKNOWN_OPERATOR = re.compile(r"(\S+):(\S+)\(-?\d+\) is not a registered function/op")
_REJECTED_IN_NHWC = re.compile(r"failed for node `(\S+_token_\d+)`")


def place(soc: HtpSoc, network: Graph, settings: Settings) -> Verdicts:
    require_library()
    return _ask(soc, network, ACTIVATION_BITS.of(settings), COMPILE_SECONDS.of(settings))


@lru_cache(maxsize=4)
def _ask(soc: HtpSoc, network: Graph, activation_bits: int, seconds: int) -> Verdicts:
    """Where the compiler throws, it is asked again without the nodes that made it."""
    verdicts: dict[Node, Verdict] = {}
    named = marked(network)
    originals = dict(zip(named.nodes, network.nodes, strict=True))
    while (rest := _without(named, verdicts, originals)).nodes:
        try:
            assignment = compile_for(soc, stand_in(rest, activation_bits), seconds).assignment
        except LibraryError as error:
            if not (culprits := _culprits(error, network)).keys() - verdicts.keys():
                failure = reasons.whole_model(in_users_words(str(error), network))
                return dict.fromkeys(network.nodes, failure) | verdicts
            verdicts = _with_untyped_readers(culprits | verdicts, network)
        else:
            return _read(assignment, network) | verdicts
    return verdicts


def _read(assignment: Assignment, network: Graph) -> dict[Node, Verdict]:
    """Quantizers get no verdict: they state encodings, even those that run at the HTP's edge."""
    found: dict[Node, list[Verdict]] = {}
    for number, names in enumerate(assignment.subgraphs):
        for name in names:
            if node := node_named(name, network):
                found.setdefault(node, []).append(Verdict(Placement.ACCELERATOR, subgraph=number))
    said = {node_named(name, network): words for name, words in assignment.reasons.items()}
    for name in assignment.on_cpu:
        if node := node_named(name, network):
            words = in_users_words(said.get(node, ""), network)
            found.setdefault(node, []).append(reasons.fallback(node, network, words))
    verdicts = {node: worst(each) for node, each in found.items() if node.op not in QUANTIZERS}
    return _renumbered(_with_fused(verdicts, network), network)


def _with_fused(verdicts: dict[Node, Verdict], network: Graph) -> dict[Node, Verdict]:
    """A node that is gone went into the head of its layer, or else was optimised away."""
    heads = {node: layer.head for layer in fuse(network) for node in layer.nodes}
    return {node: verdicts[head] for node, head in heads.items() if head in verdicts} | verdicts


def _renumbered(verdicts: dict[Node, Verdict], network: Graph) -> dict[Node, Verdict]:
    """In running order, and without the subgraphs that hold only inserted nodes."""
    met = dict.fromkeys(verdicts[node].subgraph for node in network.nodes if node in verdicts)
    met.pop(None, None)
    numbers = {old: new for new, old in enumerate(met)}
    return {node: replace(v, subgraph=numbers.get(v.subgraph)) for node, v in verdicts.items()}


def _culprits(error: LibraryError, network: Graph) -> dict[Node, Verdict]:
    text = str(error)
    if unknown := _UNKNOWN_OPERATOR.search(text):
        operator = ".".join(unknown.groups())
        return {node: reasons.custom(node) for node in network.nodes if node.op == operator}
    if "com.ms.internal.nhwc" in text:
        # The error names the first such node, and the console all of them.
        names = " ".join([text, *_REJECTED_IN_NHWC.findall(error.console)])
        return {node: reasons.thrown(node, network) for node in nodes_in(names, network)}
    failure = reasons.stopped(in_users_words(text, network))
    return dict.fromkeys(nodes_in(text, network), failure)


def _with_untyped_readers(left_out: dict[Node, Verdict], network: Graph) -> dict[Node, Verdict]:
    """What a node that is left out wrote becomes an input, and an input needs a type."""
    verdicts = dict(left_out)
    for node in network.nodes:
        untyped = (tensor.name for tensor in node.variables if not tensor.dtype)
        if any(network.producers.get(name) in verdicts for name in untyped):
            verdicts.setdefault(node, reasons.untyped())
    return verdicts


def _without(named: Graph, left_out: Verdicts, originals: dict[Node, Node]) -> Graph:
    if not left_out:
        return named
    rest = named.excerpt(node for node in named.nodes if originals[node] not in left_out)
    needed = {tensor.name for node in left_out for tensor in node.variables}
    needed |= {tensor.name for tensor in named.outputs}
    return replace(rest, outputs=tuple(t for t in rest.outputs if t.name in needed)).pruned()
