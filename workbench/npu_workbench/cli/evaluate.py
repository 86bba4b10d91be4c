"""evaluate: what quantization costs, and which layers are to blame."""

from dataclasses import replace
from typing import Any

import click

from npu_workbench.analysis.sensitivity.errors import LayerError, sqnr_of
from npu_workbench.api import scripting
from npu_workbench.api.results import LAYERS_SHOWN, EvaluateResult
from npu_workbench.cli.console import conclude
from npu_workbench.cli.source import Request, takes_source
from npu_workbench.tasks.metrics import FALLING, RISING, Limit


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
    type=click.Choice(scripting.SCORING_ENGINES),
    default="emulator",
    show_default=True,
    help="vendor scores on the vendor's own emulator. Layers are always blamed on ours.",
)
@click.option("--all-layers", is_flag=True, help=f"List all, not the worst {LAYERS_SHOWN}.")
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
    bounds = {limit.key: limit.value for limit in limits}
    result = scripting.evaluate(request.project(), bounds, layers=not no_layers, engine=engine)
    if all_layers:
        result = replace(result, layers_shown=None)
    conclude(result, _record(result) | {"engine": engine} if as_json else None)


def _record(result: EvaluateResult) -> dict[str, Any]:
    accuracy, errors = result.accuracy, result.layers
    blame = errors.blame() if errors else {}
    layers = sorted(errors.layers, key=lambda layer: -layer.at_output) if errors else []
    return {
        "basis": "emulated",
        "samples": accuracy.samples,
        "is_held_out": accuracy.is_held_out,
        "is_random": accuracy.is_random,
        "metrics": accuracy.metrics,
        "confusion": accuracy.confusion,
        "by_class": accuracy.by_class,
        "limits": [
            {"key": each.key, "value": each.value, "is_met": each.is_met(result.metrics)}
            for each in result.limits
        ],
        "layer_samples": errors.samples if errors else 0,
        "layers": [_layer(layer, blame[layer.name]) for layer in layers],
        "target": result.project.target,
        "notices": result.notices,
        "checks": result.checks,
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
