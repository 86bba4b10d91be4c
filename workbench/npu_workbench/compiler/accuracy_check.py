"""Whether quantizing has ruined a model. docs/reference/accuracy.md explains the bounds."""

from collections.abc import Iterator, Sequence
from math import log10

from npu_workbench.analysis.accuracy.score import Accuracy, Fidelity
from npu_workbench.analysis.sensitivity.errors import LayerErrors
from npu_workbench.base.wording import percent_text
from npu_workbench.compiler.culprits import culprits, finding
from npu_workbench.compiler.results import Check, Status
from npu_workbench.project.project import Project
from npu_workbench.settings.advice import Change
from npu_workbench.settings.common import CUT_OUTPUTS
from npu_workbench.settings.options import REFINE
from npu_workbench.tasks.metrics import TITLES, ClassScores, Limit, Metric, worst

ACCURACY = "Quantizing keeps the accuracy"

LEAST_SQNR = 5.0
"""Decibels, of each part of each output against the variance of its float values."""
_SLIGHT_ERROR = 0.05
"""Of a part's largest value. One that is never further off passes, however little it varies."""
LEAST_AGREEMENT, _CLOSE_SQNR = 70.0, 20.0
"""Per cent. Above that SQNR, answers change only where the float model's scores are tied."""
MOST_LOST, _HARMLESS = 10.0, 2.0
"""Points of a metric that has labels. AUC and R² are counted from 0 to 100."""
_POINTS = {"top1": 1, "auc": 100, "r2": 100, "map": 1, "miou": 1}
_OF_PICTURES = ("map", "miou")
MOST_SHARE_LOST = 0.25
"""Of the mAP or the mean IoU, which are often low to start with."""
LEAST_LIKENESS = 50.0
"""Per cent, of the mAP or the IoU against the float model's own boxes or masks."""
_LEAST_FOREGROUND = 0.001
_LEAST_USE = 2.0
"""Per cent. A float model that scores less on its labels is set up wrongly."""
_FEWEST_LABELS, _LEAST_SKILL = 30, 70.0
"""For labels to speak for a model, there must be so many, and float must score so many points."""


def accuracy_limits(project: Project) -> list[Limit]:
    return [Limit(key, value) for key, value in project.limits.items() if key in TITLES]


def check_accuracy(
    project: Project, accuracy: Accuracy | None, errors: LayerErrors | None = None
) -> Check:
    """The project's own limits take the place of the bounds. `errors` name the layer to blame."""
    if accuracy is None:
        return Check(ACCURACY, Status.NOT_RUN, "There is no data to score the model on.")
    limits, basis = accuracy_limits(project), f"Emulated on {accuracy.basis}."
    if accuracy.is_random and not (limits and accuracy.is_held_out):
        return Check(ACCURACY, Status.WARNING, "Random calibration data says nothing of accuracy.")
    damaged = _damaged_parts(accuracy)
    lead = accuracy.metrics[0]
    is_of_pictures = lead.key in _OF_PICTURES
    faults = _picture_faults(accuracy) if is_of_pictures else _faults(accuracy, damaged)
    if fault := next(_missed(limits, accuracy.metrics) if limits else faults, None):
        advice, origins = _advice(project, damaged, errors)
        return Check(ACCURACY, Status.FAILED, f"{fault} {advice} {basis}", origins)
    if limits:
        verdicts = (limit.verdict(accuracy.metrics) for limit in limits)
        return Check(ACCURACY, Status.PASSED, " ".join([*verdicts, basis]))
    if is_of_pictures and lead.float_model is not None and lead.float_model < _LEAST_USE:
        why = "Check the labels, and how pictures go into the model."
        return Check(ACCURACY, Status.WARNING, f"{lead.name} is {lead.float_text} in float. {why}")
    if not (accuracy.parts or is_of_pictures):
        why = "The outputs are a selection, whose order may change. Cut the model before it."
        return Check(ACCURACY, Status.WARNING, f"It cannot be judged. {why}")
    against = f", against {lead.float_text} in float" if lead.float_text else ""
    return Check(ACCURACY, Status.PASSED, f"{lead.name} is {lead.quantized_text}{against}. {basis}")


def cuts_for(accuracy: Accuracy | None, errors: LayerErrors | None = None) -> list[Change]:
    """The cure for a decode tail in 8 bits, or for a part of an output that drowns in a Concat."""
    if errors and errors.tail_cut:
        return [Change("Cut before the decode tail", {CUT_OUTPUTS.key: errors.tail_cut})]
    is_sound = (
        accuracy and accuracy.metrics[0].key in _OF_PICTURES and not any(_picture_faults(accuracy))
    )
    damaged = _damaged_parts(accuracy) if accuracy and not is_sound else []
    joins = [part.join for part in damaged if part.dwarfed and part.join][:1]
    return [Change("Cut before the Concat", {CUT_OUTPUTS.key: join.cut}) for join in joins]


def _missed(limits: Sequence[Limit], metrics: Sequence[Metric]) -> Iterator[str]:
    for limit in limits:
        if all(metric.key != limit.key for metric in metrics):
            yield f"The limit on {limit.key} cannot be judged: this model and data give none."
        elif not limit.is_met(metrics):
            yield limit.verdict(metrics)


def _picture_faults(accuracy: Accuracy) -> Iterator[str]:
    """Boxes and masks speak for themselves, whatever becomes of the values behind them."""
    lead = accuracy.metrics[0]
    if lead.float_model is None and lead.key == "miou" and accuracy.by_class:
        if (likeness := _foreground_iou(accuracy.by_class)) < LEAST_LIKENESS:
            yield f"The masks have an IoU of {likeness:.1f} % with float, background aside."
    elif lead.float_model is None:
        if (lead.interval[1] if lead.interval else lead.merit) < LEAST_LIKENESS:
            yield f"{lead.name} is {lead.quantized_text}, and needs {LEAST_LIKENESS:g} %."
    elif _points_lost(lead) > max(min(MOST_LOST, MOST_SHARE_LOST * lead.float_model), _HARMLESS):
        yield f"{lead.name} falls from {lead.float_text} to {lead.quantized_text}."


def _foreground_iou(scores: ClassScores) -> float:
    """Weighted by pixels. In a plain mean, a few stray pixels of a rare class count as a whole."""
    background, *others = sorted(scores.classes, key=lambda each: -each.count)
    pixels = sum(each.count for each in others)
    if pixels < _LEAST_FOREGROUND * background.count:
        return background.quantized
    return sum(each.count * each.quantized for each in others) / pixels


def _faults(accuracy: Accuracy, damaged: Sequence[Fidelity]) -> Iterator[str]:
    """The most telling first."""
    lead = _lead(accuracy)
    is_certain = lead and lead.interval and (lead.float_model or 0) > lead.interval[1]
    if lead and is_certain and _points_lost(lead) > MOST_LOST:
        yield f"{lead.name} falls from {lead.float_text} to {lead.quantized_text}."
    for part in damaged:
        subject = f"In output '{part.output}', '{part.name}'"
        if part.name == part.output:
            subject = f"Output '{part.output}'"
        if part.are_answers:
            yield f"{subject} keeps only {percent_text(1 - part.noise)} of float's answers."
        else:
            sqnr = -10 * log10(part.noise) + 0.0
            yield f"{subject} keeps an SQNR of {sqnr:.1f} dB, and needs {LEAST_SQNR:g} dB."
    agreement = next((each for each in accuracy.metrics if each.key == "agreement"), None)
    is_excused = worst(accuracy.metrics, "sqnr").merit >= _CLOSE_SQNR or _is_vouched_for(accuracy)
    if (
        agreement
        and agreement.interval
        and agreement.interval[1] < LEAST_AGREEMENT
        and not is_excused
    ):
        yield f"Only {agreement.quantized_text} of the answers are those of the float model."


def _damaged_parts(accuracy: Accuracy) -> list[Fidelity]:
    """The worst first. Labels are about the first output, and can excuse only that."""
    excused = accuracy.parts[0].output if accuracy.parts and _is_vouched_for(accuracy) else None
    damaged = (part for part in accuracy.parts if _is_damaged(part))
    return sorted(
        (part for part in damaged if part.output != excused or part.dwarfed),
        key=lambda part: -part.noise,
    )


def _is_damaged(part: Fidelity) -> bool:
    if part.are_answers:
        return 100 * (1 - part.noise) < LEAST_AGREEMENT
    return part.noise > 10 ** (-LEAST_SQNR / 10) and part.worst > _SLIGHT_ERROR


def _lead(accuracy: Accuracy) -> Metric | None:
    known = (each for each in accuracy.metrics if None not in (each.float_model, each.quantized))
    return next((metric for metric in known if metric.key in _POINTS), None)


def _points_lost(metric: Metric) -> float:
    return ((metric.float_model or 0) - (metric.quantized or 0)) * _POINTS[metric.key]


def _is_vouched_for(accuracy: Accuracy) -> bool:
    """Fine-tuning on labels can leave the float model behind, which is no fault."""
    if (lead := _lead(accuracy)) is None or lead.key in _OF_PICTURES:
        return False
    if lead.interval and (lead.float_model or 0) < lead.interval[0]:
        return True
    is_skilled = (lead.float_model or 0) * _POINTS[lead.key] >= _LEAST_SKILL
    return accuracy.samples >= _FEWEST_LABELS and is_skilled and _points_lost(lead) <= _HARMLESS


def _advice(
    project: Project, damaged: Sequence[Fidelity], errors: LayerErrors | None
) -> tuple[str, tuple[int, ...]]:
    """What is to blame and what to do next, with the nodes that this is about."""
    if drowned := next((part for part in damaged if part.dwarfed and part.join), None):
        assert drowned.join
        return (
            f"Concat '{drowned.join.label}' gives it one scale with values {drowned.dwarfed:,.0f} "
            "times as large. Cut the model before that: "
            f"{CUT_OUTPUTS.key}={','.join(drowned.join.cut)}."
        ), drowned.join.origins
    layer = next(iter(culprits(errors)), None) if errors else None
    blame = "Evaluating the layers finds the one to blame."
    if layer:
        blame = f"{layer.operator or 'Input'} '{layer.label}' is most to blame: {finding(layer)}."
    if errors and errors.tail_cut:
        cut = f"{CUT_OUTPUTS.key}={','.join(errors.tail_cut)}"
        return (
            f"{blame} Cut the model before its decode tail: {cut}.",
            layer.origins if layer else (),
        )
    return f"{blame} {_next_step(project, damaged)}", layer.origins if layer else ()


def _next_step(project: Project, damaged: Sequence[Fidelity]) -> str:
    if damaged and damaged[0].dwarfed:
        return "It shares a scale with far larger values, so train the outputs to like sizes."
    refined = project.with_settings({REFINE.key: True})
    if not (project.effective_settings.get(REFINE.key, True) or refined.conflicts):
        return f"Try {REFINE.key}=true."
    return "Try tune, which measures the cures, or else fine-tuning."
