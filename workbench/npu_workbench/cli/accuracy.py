"""Accuracy, as the commands print it."""

import click

from npu_workbench.analysis.accuracy.score import Accuracy
from npu_workbench.analysis.sensitivity.errors import LayerErrors, saturation_text, sqnr_text
from npu_workbench.base.wording import percent_text
from npu_workbench.cli.console import echo_table
from npu_workbench.compiler.cures import cause_text, finding
from npu_workbench.tasks.confusion import Confusion


def echo_accuracy(accuracy: Accuracy) -> None:
    click.echo(f"\nAccuracy (emulated, {accuracy.basis})")
    rows = [(m.name, m.float_text, m.quantized_text, m.interval_text) for m in accuracy.metrics]
    echo_table([("", "Float", "Quantized", "95 % interval"), *rows])


def echo_confusion(confusion: Confusion) -> None:
    rows = "the float model's answers" if confusion.float_model is None else "the labels"
    click.echo(f"\nConfusion (rows are {rows}, columns the quantized model's answers)")
    lines = zip(confusion.classes, confusion.quantized.tolist(), strict=True)
    counts = [(name, *(str(count or "·") for count in line)) for name, line in lines]
    echo_table([("", *confusion.classes), *counts])


def echo_layers(errors: LayerErrors, most: int | None) -> None:
    ranked, blame = errors.ranked(), errors.blame()
    click.echo(f"\nLayers by their share of the output's error (emulated, {errors.basis})")
    if not ranked:
        click.echo("No layer's error reaches the output.")
        return
    header = (
        "Layer",
        "Share",
        "Local",
        "Weights",
        "Activations",
        "Accumulated",
        "Clipped",
        "Cause",
    )
    rows = [
        (
            layer.label,
            percent_text(blame[layer.name]),
            sqnr_text(layer.local),
            *(
                sqnr_text(part.local if part else None)
                for part in (layer.weights, layer.activations)
            ),
            sqnr_text(layer.accumulated),
            saturation_text(layer.saturation),
            finding(layer),
        )
        for layer in ranked[:most]
    ]
    echo_table([header, *rows])
    if left := len(ranked) - len(rows):
        click.echo(f"… and {left:,} more, which --all-layers lists.")
    click.echo(f"By cause: {cause_text(errors)}.")
