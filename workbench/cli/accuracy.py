"""Accuracy, as the commands print it."""

import click

from npu_workbench.analysis.accuracy import Accuracy
from npu_workbench.cli.console import echo_table


def echo_accuracy(accuracy: Accuracy) -> None:
    click.echo(f"\nAccuracy (emulated, {accuracy.basis})")
    rows = [(m.name, m.text(m.float_model), m.text(m.quantized)) for m in accuracy.metrics]
    echo_table([("", "Float", "Quantized"), *rows])
