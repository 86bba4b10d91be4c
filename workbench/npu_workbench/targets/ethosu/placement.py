"""Ask Vela where each node runs."""

from collections.abc import Iterator

from npu_workbench.plugin import (
    Candidate,
    Citation,
    Export,
    Operator,
    Placement,
    Reason,
    Verdict,
    Verdicts,
    as_int8_tflite,
    of_origins,
)
from npu_workbench.targets.ethosu.settings import Accelerator
from npu_workbench.targets.ethosu.vela import Step, VelaError, compile_for, require_vela

VELA = Citation(
    "Vela's supported operators",
    "https://gitlab.arm.com/artificial-intelligence/ethos-u/ethos-u-vela",
)
_SPECIFICATION = Citation(
    "LiteRT's 8-bit specification", "https://ai.google.dev/edge/litert/models/quantization_spec"
)
_CUT = "cut the model before it and do the rest in your own code"


def place(accelerator: Accelerator, candidate: Candidate) -> Verdicts:
    require_vela()
    export = as_int8_tflite(candidate)
    return of_origins(candidate.graph, _verdicts(accelerator, candidate, export))


def _verdicts(
    accelerator: Accelerator, candidate: Candidate, export: Export
) -> Iterator[tuple[tuple[int, ...], Verdict]]:
    for gap in export.gaps:
        message = f"Vela takes int8 TFLite, which has no form for {gap.text}."
        remedy = f"Express it with other operators, or {_CUT}."
        reason = Reason("ethos-u.tflite-form", message, _SPECIFICATION, remedy)
        yield gap.origins, Verdict(Placement.BLOCKED, (reason,))
    operators = export.model.operators
    if not operators:
        return
    try:
        steps = compile_for(accelerator, export.model, candidate.settings, candidate.tick).steps
    except VelaError as error:
        reason = Reason("ethos-u.compiler", str(error), VELA, "Cut the model to find the cause.")
        yield from ((op.origins, Verdict(Placement.BLOCKED, (reason,))) for op in operators)
        return
    in_gaps = {gap.origins for gap in export.gaps}
    for step in steps:
        if (operator := operators[step.operator]).origins not in in_gaps:
            yield operator.origins, _verdict(step, operator)


def _verdict(step: Step, operator: Operator) -> Verdict:
    if step.subgraph is not None:
        return Verdict(Placement.ACCELERATOR, subgraph=step.subgraph)
    found, _, rule = step.reason.partition("\n")
    message = (
        f"Vela leaves the {operator.kind} to the CPU. {found.rstrip('.') or 'It gives no reason'}."
    )
    if "Float" in found:
        remedy = "Convert the model with int8 throughout, or open its float form here."
    elif rule:
        remedy = f"Bring it within Vela's limit, or {_CUT}."
    else:
        remedy = f"Express it with operators that the NPU has, or {_CUT}."
    return Verdict(
        Placement.FALLBACK, (Reason("ethos-u.vela", message, VELA, remedy, " ".join(rule.split())),)
    )
