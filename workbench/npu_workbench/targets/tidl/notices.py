"""What there is to say about a network on TIDL as a whole."""

from collections.abc import Iterator

from npu_workbench.model.graph import QUANTIZERS, Graph
from npu_workbench.targets.target import Candidate
from npu_workbench.targets.tidl.options import PREQUANTIZED, TENSOR_BITS
from npu_workbench.targets.tidl.pairing import pair
from npu_workbench.targets.tidl.releases import sdk_option, tools_option
from npu_workbench.targets.tidl.socs import AM62A, AM67A, Soc
from npu_workbench.targets.tidl.sources import AM62A_REPORT, AM67A_REPORT
from npu_workbench.targets.tidl.versions import borrowed_rules, check_model
from npu_workbench.targets.toolchain import Standing


def notices(soc: Soc, candidate: Candidate) -> tuple[str, ...]:
    return (
        *borrowed_rules(soc, candidate.settings),
        *_about_versions(soc, candidate),
        *_about_quantizers(candidate),
        *_reported_failures(soc, candidate),
    )


def _about_versions(soc: Soc, candidate: Candidate) -> Iterator[str]:
    graph, settings = candidate.graph, candidate.settings
    tag = tools_option(soc).of(settings)
    pairing = pair(soc, tag, sdk_option(soc).of(settings))
    if pairing.standing is not Standing.VALIDATED:
        yield pairing.explanation
    checks = check_model(tag, graph.opsets.get("", 1), graph.ir_version)
    yield from (check.text for check in checks if check.passes is False)


def _about_quantizers(candidate: Candidate) -> Iterator[str]:
    has_quantizers = any(node.op in QUANTIZERS for node in candidate.graph.nodes)
    is_declared = PREQUANTIZED.of(candidate.settings)
    if has_quantizers and not is_declared:
        yield f"This model is quantized already. TIDL offloads it only with {PREQUANTIZED.key}=1."
    if is_declared and not has_quantizers:
        yield f"{PREQUANTIZED.key} is set, but the model has no scales for TIDL to read."


def _reported_failures(soc: Soc, candidate: Candidate) -> Iterator[str]:
    if soc is AM62A and TENSOR_BITS.of(candidate.settings) == 16:
        yield (
            f"On the AM62A, YOLOX-nano with {TENSOR_BITS.key}=16 is reported to compile and then "
            f"hang while loading. Try the model on the board early. Source: {AM62A_REPORT}"
        )
    if soc is AM67A and not _is_in_running_order(candidate.graph):
        yield (
            "The file lists nodes before their producers, which is reported to prevent import on "
            f"the AM67A. Sort its nodes topologically. Source: {AM67A_REPORT}"
        )


def _is_in_running_order(graph: Graph) -> bool:
    return all(
        min(producer.origins) <= max(node.origins)
        for node in graph.nodes
        for tensor in node.inputs
        if (producer := graph.producers.get(tensor.name)) and producer.origins and node.origins
    )
