"""evaluate and widen: what quantization costs, which layers are to blame, and 16 bits for them."""

from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from npu_workbench.analysis.accuracy.score import Accuracy
from npu_workbench.analysis.sensitivity.errors import LayerError, LayerErrors, sqnr_of
from npu_workbench.api.accuracy import search
from npu_workbench.api.models import pipeline_for
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Step
from npu_workbench.base.wording import byte_text
from npu_workbench.cli.accuracy import echo_accuracy, echo_confusion, echo_layers
from npu_workbench.cli.compile import echo_checks
from npu_workbench.cli.console import echo_json, echo_table, notify, stage_progress
from npu_workbench.cli.source import PATH, Request, project_saver, takes_source
from npu_workbench.compiler.accuracy_check import check_accuracy, cuts_for
from npu_workbench.compiler.cures import Cure, cures_for
from npu_workbench.compiler.results import Status
from npu_workbench.engines.catalog import VENDOR_ENGINE
from npu_workbench.project.file import SUFFIX
from npu_workbench.settings.options import setting_text
from npu_workbench.tasks.metrics import FALLING, RISING, Limit
from npu_workbench.tuning.curve import COST_BASIS, Curve, SearchGoal, with_lists

_LAYERS_SHOWN = 10


@click.command()
@takes_source()
@click.option(
    "--limit",
    "limits",
    type=Limit.parse,
    multiple=True,
    metavar="METRIC=VALUE",
    help=f"Exit with 1 below this {', '.join(RISING)}, or above this {', '.join(FALLING)}.",
)
@click.option(
    "--engine",
    type=click.Choice(["emulator", VENDOR_ENGINE]),
    default="emulator",
    show_default=True,
    help="vendor scores on the vendor's own emulator. Layers are always blamed on ours.",
)
@click.option("--all-layers", is_flag=True, help=f"List all, not the worst {_LAYERS_SHOWN}.")
@click.option("--no-layers", is_flag=True, help="Skip the search for the layers to blame.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def evaluate(
    request: Request,
    limits: tuple[Limit, ...],
    engine: str,
    all_layers: bool,
    no_layers: bool,
    as_json: bool,
) -> None:
    """Score the quantized model, and find the layers to blame.

    The exit status is 1 if quantizing has ruined the model or, with limits, if one is missed.
    """
    from npu_workbench.compiler.checks import check_weights
    from npu_workbench.compiler.vendor.emulator import engine_of_hand_off

    project = request.project()
    project = replace(project, limits=project.limits | {each.key: each.value for each in limits})
    with stage_progress() as report:
        pipeline = pipeline_for(project, report)
        if (accuracy := pipeline.quantization.accuracy) is None:
            raise InputError("Give --evaluation DATA to score the model on.")
        basis = project.chip.numerics.basis
        if engine == VENDOR_ENGINE:
            accuracy = pipeline.accuracy_on(engine_of_hand_off(project.chip, pipeline.hand_off))
            basis = "The accuracy is that of the compiled model on the vendor's emulator."
        met = {limit: limit.is_met(accuracy.metrics) for limit in limits}
        errors = None if no_layers or pipeline.is_prequantized else pipeline.layer_errors
    checks = (*check_weights(pipeline.tuning), check_accuracy(project, accuracy, errors))
    notices = (*pipeline.inspection.notices, *pipeline.quantization.notices)
    notify(*notices)
    if as_json:
        record = _record(accuracy, errors, met)
        record |= {"target": project.target, "engine": engine, "notices": notices}
        record |= {"checks": checks}
        echo_json(record, enc_hook=lambda array: array.tolist())
    else:
        click.echo(f"{project.model.name} on {project.chip.title}. {basis}")
        echo_accuracy(accuracy)
        if accuracy.confusion:
            echo_confusion(accuracy.confusion)
        if errors:
            echo_layers(errors, None if all_layers else _LAYERS_SHOWN)
            frames_wanted = pipeline.quantization.frames_wanted
            _echo_cures(cuts_for(accuracy) + cures_for(project, errors, frames_wanted))
        if limits:
            click.echo("\n" + "\n".join(limit.verdict(accuracy.metrics) for limit in limits))
        echo_checks(checks)
    if not all(met.values()) or any(check.status is Status.FAILED for check in checks):
        raise click.exceptions.Exit(1)


def _echo_cures(cures: list[Cure]) -> None:
    def how(cure: Cure) -> str:
        if cure.settings is None:
            return "npu-workbench widen"
        changes = (f"--set {key}={setting_text(value)}" for key, value in cure.settings.items())
        return " ".join(changes) or cure.title

    if cures:
        click.echo("\nTo try, the cheapest first")
        echo_table([(how(cure), cure.reason) for cure in cures])


def _record(
    accuracy: Accuracy, errors: LayerErrors | None, met: dict[Limit, bool]
) -> dict[str, Any]:
    blame = errors.blame() if errors else {}
    layers = sorted(errors.layers, key=lambda layer: -layer.at_output) if errors else []
    return {
        "basis": "emulated",
        "samples": accuracy.samples,
        "is_held_out": accuracy.is_held_out,
        "is_random": accuracy.is_random,
        "metrics": accuracy.metrics,
        "confusion": accuracy.confusion,
        "limits": [{"key": each.key, "value": each.value, "is_met": met[each]} for each in met],
        "layer_samples": errors.samples if errors else 0,
        "layers": [_layer(layer, blame[layer.name]) for layer in layers],
    }


def _layer(layer: LayerError, share: float) -> dict[str, Any]:
    weights, activations = layer.weights, layer.activations
    return {
        "name": layer.label,
        "tensor": layer.name,
        "op_type": layer.operator,
        "nodes": layer.origins,
        "share": share,
        "cause": layer.cause if layer.at_output else None,
        "local_sqnr": sqnr_of(layer.local),
        "weights_sqnr": sqnr_of(weights.local) if weights else None,
        "activations_sqnr": sqnr_of(activations.local) if activations else None,
        "accumulated_sqnr": sqnr_of(layer.accumulated),
        "saturation": layer.saturation,
    }


@click.command()
@takes_source()
@click.option("--goal", type=Limit.parse, metavar="METRIC=VALUE", help="Such as sqnr=25.")
@click.option(
    "--mixed-precision-factor",
    "--factor",
    "factor",
    type=float,
    help="The time allowed, over the time with 8 bits.",
)
@click.option("-o", "--output", type=PATH, metavar="PROJECT", help="Save a project with the lists.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def widen(
    request: Request, goal: Limit | None, factor: float | None, output: Path | None, as_json: bool
) -> None:
    """Choose 16-bit layers, for an accuracy goal or a time budget."""
    project, wanted = request.project(), SearchGoal(goal, factor)
    if output and wanted == SearchGoal():
        raise InputError("Give --goal or --mixed-precision-factor to say which lists to save.")
    if output and output.suffix.lower() != SUFFIX:
        raise InputError(f"{output.name} would be a project, so its name must end in {SUFFIX}.")
    keep = project_saver(output) if output else None
    with stage_progress() as show:
        curve = search(project, wanted, lambda news: show(news) if isinstance(news, Step) else None)
    notify(COST_BASIS)
    if as_json:
        echo_json(curve)
    else:
        _echo_curve(curve)
    if curve.choice is not None and keep:
        notify(f"Wrote {keep(with_lists(project, curve.points[curve.choice]))}.")
    if goal and curve.choice is None:
        notify(
            f"No lists meet the goal. With the longest: {goal.verdict(curve.points[-1].metrics)}"
        )
        raise click.exceptions.Exit(1)


def _echo_curve(curve: Curve) -> None:
    click.echo(f"Accuracy (emulated, {curve.basis}) against time (estimated)")
    header = ("", "Listed", "Time", "Weights", *(each.name for each in curve.points[0].metrics))
    rows = [
        (
            "→" * (place == curve.choice),
            str(point.layers),
            f"{point.factor:.3f}×",
            byte_text(point.weight_bytes),
            *(metric.quantized_text for metric in point.metrics),
        )
        for place, point in enumerate(curve.points)
    ]
    echo_table([header, *rows])
    if curve.choice is not None:
        click.echo()
        for key, names in curve.points[curve.choice].settings.items():
            click.echo(f"{key}={','.join(names)}")
