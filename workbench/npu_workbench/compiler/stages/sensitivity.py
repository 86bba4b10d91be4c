"""The stage that finds where a pipeline's error comes from."""

from npu_workbench.analysis.accuracy.score import Accuracy
from npu_workbench.analysis.sensitivity.blame import measure_layers, sample_indices
from npu_workbench.analysis.sensitivity.errors import LayerErrors
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Aside, Step
from npu_workbench.compiler.accuracy_check import check_accuracy
from npu_workbench.compiler.cache import cache_key, recall, remember
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.compiler.results import Check, Status
from npu_workbench.model.layers import fuse


def layer_errors(pipeline: Pipeline) -> LayerErrors:
    """On the samples that are scored. Each step starts from the float model's state."""
    if pipeline.is_prequantized:
        raise InputError(
            "The model is quantized already, so it has no float layers to compare with."
        )
    samples = pipeline.scored
    key = cache_key("layer errors", pipeline.program_key, samples.digest, pipeline.split)
    if errors := recall(key, LayerErrors):
        return errors

    def tick(share: float) -> None:
        pipeline.report(Step(Aside.ANALYSE, share))

    network, program = pipeline.network, pipeline.program
    refused = {node for node, verdict in pipeline.verdicts.items() if verdict.placement.is_refusal}
    layers = fuse(
        network, side=lambda node: pipeline.scheme.falls_back_in_float and node in refused
    )
    indices = sample_indices(network, layers, len(samples))
    errors = LayerErrors(
        measure_layers(network, layers, program, samples, indices, tick),
        samples=len(indices),
        split=pipeline.split,
    )
    remember(key, errors)
    return errors


def checked_accuracy(pipeline: Pipeline, accuracy: Accuracy | None) -> Check:
    """The layers are searched only when one is to blame, since that takes long."""
    check = check_accuracy(pipeline.project, accuracy)
    if check.status is not Status.FAILED or check.origins or pipeline.is_prequantized:
        return check
    return check_accuracy(pipeline.project, accuracy, layer_errors(pipeline))
