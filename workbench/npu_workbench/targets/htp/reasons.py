"""Why a node is not on the HTP: in Qualcomm's words, and in ours where those give no cause."""

import re
from collections.abc import Iterator

from npu_workbench.model.graph import Graph, Node
from npu_workbench.placement.verdicts import Citation, Placement, Reason, Verdict

COMPILER = Citation(
    "Qualcomm's compiler in onnxruntime-qnn, run on this computer",
    "https://github.com/onnxruntime/onnxruntime-qnn",
)

_MOST_AXES = 5
_FOREIGN_TYPES = frozenset({"float64", "int64", "uint64", "object"})
_SAYS_NO_CAUSE = re.compile(r"^$|^Failed to|Cannot get shape")
_CUT = "If it is at an end of the model, cut it off."


def fallback(node: Node, graph: Graph, words: str) -> Verdict:
    if _SAYS_NO_CAUSE.search(words):
        cause, remedy = next(_likely_causes(node, graph))
        reason = Reason("htp.failed", f"{_quoted(words)} {cause}", COMPILER, remedy)
    else:
        remedy = f"Express it with other operators or attributes. {_CUT}"
        reason = Reason("htp.refused", _quoted(words), COMPILER, remedy)
    return Verdict(Placement.FALLBACK, (reason,))


def thrown(node: Node, graph: Graph) -> Verdict:
    cause, remedy = next(_likely_causes(node, graph))
    message = (
        "Qualcomm's compiler claims this node and then rejects it. It cannot fall back any more, "
        f"so the whole model fails to load. {cause}"
    )
    return Verdict(Placement.BLOCKED, (Reason("htp.thrown", message, COMPILER, remedy),))


def stopped(words: str) -> Verdict:
    message = f"The model fails to load because of this node. {words}"
    remedy = f"Express it with other operators. {_CUT}"
    return Verdict(Placement.BLOCKED, (Reason("htp.stopped", message, COMPILER, remedy),))


def whole_model(words: str) -> Verdict:
    message = f"The model as a whole fails to compile, and no node is named. {words}"
    remedy = "Cut the model at one tensor after another, to find the node."
    return Verdict(
        Placement.BLOCKED, (Reason("htp.model", message, COMPILER, remedy),), uncertain=True
    )


def custom(node: Node) -> Verdict:
    message = f"onnxruntime does not know {node.op}, and loads no model that has it."
    remedy = f"Your application must register its own CPU code for it. {_CUT}"
    return Verdict(Placement.FALLBACK, (Reason("htp.custom", message, COMPILER, remedy),))


def untyped() -> Verdict:
    message = "The compiler could not be asked, since the type of an input is unknown."
    remedy = "Declare the types and shapes of the custom operators' outputs in the model."
    reason = Reason("htp.untyped", message, COMPILER, remedy)
    return Verdict(Placement.FALLBACK, (reason,), uncertain=True)


def _quoted(words: str) -> str:
    if not words:
        return "Qualcomm's compiler leaves it to the CPU, and gives no reason."
    sentences = re.sub(r"(?<=[A-Za-z]{2}\.)(?=[A-Z])", " ", " ".join(words.split()))
    return f"Qualcomm's compiler says: “{sentences}”"


def _likely_causes(node: Node, graph: Graph) -> Iterator[tuple[str, str]]:
    """Each with its remedy, the surest first."""
    tensors = node.variables + node.writes
    for tensor in tensors:
        if not tensor.is_static:
            yield (
                f"The size of '{tensor.name}' is only known at run time; the HTP needs fixed ones.",
                f"Give it a fixed size. {_CUT}",
            )
    for tensor in tensors:
        if tensor.rank > _MOST_AXES:
            yield (
                f"The likely cause: '{tensor.name}' has {tensor.rank} axes, and the HTP takes "
                f"{_MOST_AXES} at most.",
                "Merge neighbouring axes.",
            )
    for tensor in node.reads:
        source = graph.producers.get(tensor.name)
        if source and source.op == "DequantizeLinear" and source.inputs[0].dtype == "int16":
            yield (
                f"The likely cause: '{tensor.name}' is quantized to int16. The HTP wants "
                "unsigned activations, and takes 16-bit weights only with 16-bit activations.",
                "Quantize to uint8 or uint16 with int8 weights, or open the float model here.",
            )
    for tensor in tensors:
        if tensor.dtype in _FOREIGN_TYPES:
            yield (
                f"The likely cause: '{tensor.name}' is {tensor.dtype}, which few of the HTP's "
                "operators take.",
                f"Compute it in float32 or int32. {_CUT}",
            )
    operands = ", ".join(f"{t.dtype} {list(t.shape)}" for t in node.reads)
    yield (
        f"The HTP has no {node.op_type} with these attributes for operands of {operands}.",
        f"Try the other activation_bits, or express it with other operators. {_CUT}",
    )
