"""Take projects through the pipeline."""

from collections.abc import Callable
from dataclasses import replace

from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Step
from npu_workbench.compare.outcome import Outcome
from npu_workbench.compare.weights import sketches_of
from npu_workbench.compiler.budgeting import budgets_of
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.project.project import Project


def run(project: Project, report: Callable[[Step], None]) -> Outcome:
    pipeline, outcome = Pipeline(project, report), Outcome(project)
    try:
        if project.conflicts:  # Placement would go on with other settings than those asked for.
            return replace(outcome, failure=" ".join(each.reason for each in project.conflicts))
        inspection, weights = pipeline.inspection, sketches_of(pipeline.prepared.model.graph)
        outcome = replace(outcome, inspection=inspection, weights=weights)
        if project.calibration or pipeline.is_prequantized:
            outcome = replace(outcome, quantization=pipeline.quantization)
            outcome = replace(outcome, budgets=budgets_of(pipeline))
    except Exception as error:
        return replace(outcome, failure=_failure(error))
    return outcome


def with_layer_errors(outcome: Outcome, report: Callable[[Step], None]) -> Outcome:
    if not outcome.lacks_layer_errors:
        return outcome
    try:
        layers = Pipeline(outcome.project, report).layer_errors.by_node().values()
    except Exception as error:
        return replace(outcome, failure=_failure(error))
    errors = {layer.origins[0]: layer.local or 0.0 for layer in layers}
    return replace(outcome, layer_errors=errors)


def _failure(error: Exception) -> str:
    """Whatever stops one run must not stop the others."""
    return (
        str(error) if isinstance(error, InputError) else f"An internal error stopped it: {error!r}"
    )
