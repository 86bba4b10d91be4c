"""export: the quantized model as an int8 TFLite file."""

from pathlib import Path

import click

from npu_workbench.api import tflite
from npu_workbench.cli.console import conclude
from npu_workbench.cli.source import PATH, Request, takes_source


@click.command()
@takes_source()
@click.option("-o", "--output", type=PATH, required=True, metavar="MODEL.tflite", help="The file.")
def export(request: Request, output: Path) -> None:
    """Quantize the model, and write it as int8 TFLite."""
    conclude(tflite.export(request.project(), output))
