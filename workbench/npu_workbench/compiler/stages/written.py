"""Verdicts on the normal form, told in terms of the file as it is written."""

from contextlib import suppress
from dataclasses import replace

from npu_workbench.base.errors import InputError
from npu_workbench.compiler.stages.network import Prepared
from npu_workbench.model.graph import Node
from npu_workbench.model.normal.forms import Change
from npu_workbench.model.operators import multiply_accumulates
from npu_workbench.placement.verdicts import Citation, Reason, Verdict, Verdicts, by_origin
from npu_workbench.settings.options import Settings

_REPORTED = {
    Change.STORED_TURNED: Reason(
        "onnx.turned-weights",
        "It stands between the weights' DequantizeLinear and their layer. Qualcomm's converter "
        "has run such a layer in float.",
        Citation("AIMET, issue 4105", "https://github.com/qualcomm/aimet/issues/4105"),
        "",
    ),
    Change.MASK: Reason(
        "onnx.extreme-mask",
        "Its mask takes the whole range of the scores when they are quantized.",
        Citation("Olive, pull request 1597", "https://github.com/microsoft/Olive/pull/1597"),
        "",
    ),
}
"""Troubles that no rule predicts, since the model compiles."""


def naming_inner_nodes(verdicts: Verdicts, prepared: Prepared) -> Verdicts:
    """An If or a function has the reasons of all the nodes inside, so each says whose it is."""

    def named(node: Node, reasons: tuple[Reason, ...]) -> tuple[Reason, ...]:
        subject = f"Inside it, {node.op_type} '{node.label}'"
        return tuple(replace(each, message=f"{subject}: {each.message}") for each in reasons)

    return {
        node: replace(v, reasons=named(node, v.reasons), warnings=named(node, v.warnings))
        if any(map(prepared.model.normal.is_inlined, node.origins))
        else v
        for node, v in verdicts.items()
    }


def inner_work(verdicts: Verdicts, prepared: Prepared) -> dict[int, list[tuple[int, Verdict]]]:
    """For each such If or function, the MACs and the verdict of every node inside."""
    found: dict[int, list[tuple[int, Verdict]]] = {}
    for node, verdict in verdicts.items():
        for origin in filter(prepared.model.normal.is_inlined, node.origins):
            found.setdefault(origin, []).append((multiply_accumulates(node), verdict))
    return found


def with_warnings_as_written(
    verdicts: tuple[Verdict, ...], prepared: Prepared, settings: Settings
) -> tuple[Verdict, ...]:
    """Of what a vendor's compiler would stumble on in the file, but not in the hand-off.

    The verdicts are for the nodes of the file, in its order.
    """
    changes = prepared.model.normal.changes
    if not changes or prepared.network.tflite or prepared.target.vendor.hand_off is None:
        return verdicts
    refusals, warned = _refusals(prepared, settings), list(verdicts)
    for origin, change in changes.items():
        verdict, reason = verdicts[origin], refusals.get(origin) or _REPORTED.get(change)
        if reason and all(reason.rule != own.rule for own in verdict.reasons):
            warning = replace(
                reason,
                message=f"As written in your file: {reason.message}",
                remedy=f"Hand over the model that compile or fix writes, where {change}.",
            )
            warned[origin] = replace(verdict, warnings=(*verdict.warnings, warning))
    return tuple(warned)


def _refusals(prepared: Prepared, settings: Settings) -> dict[int, Reason]:
    """A compiler that is really asked is not asked twice."""
    target, written = prepared.target, prepared.model.graph
    with suppress(InputError):  # The settings name a layer that only the normal form has.
        if target.placer.basis == "predicted":
            placed = target.placer.place(target.candidate(written.pruned(), settings))
            verdicts = enumerate(by_origin(written, placed))
            return {at: v.reasons[0] for at, v in verdicts if v.placement.is_refusal and v.reasons}
    return {}
