"""label: a stretch of a recording as calibration data."""

import math
from pathlib import Path

import click

from npu_workbench.cli.console import notify
from npu_workbench.cli.source import PATH, Request, takes_source
from npu_workbench.compiler.jobs import pipeline_for
from npu_workbench.live.labelling import save_labelled, save_labelled_inputs
from npu_workbench.live.replay import read_inputs, read_stretch
from npu_workbench.progress import silent


@click.command()
@click.argument("recording", type=PATH)
@click.argument("name", metavar="LABEL")
@takes_source(required=False)
@click.option("-o", "--output", type=PATH, required=True, metavar="FOLDER", help="The data set.")
@click.option("--from", "start", type=float, default=-math.inf, metavar="SECONDS")
@click.option("--to", "end", type=float, default=math.inf, metavar="SECONDS")
@click.option("--channel", "channels", multiple=True, help="By default, the inputs.")
def label(
    request: Request,
    recording: Path,
    name: str,
    output: Path,
    start: float,
    end: float,
    channels: tuple[str, ...],
) -> None:
    """Add a stretch of a recording to a folder of labelled calibration data.

    Without a SOURCE the channels are a sensor's signal, still to be preprocessed. With one, they
    are that model's inputs as its firmware sent them.
    """
    if request.source is None:
        paths = save_labelled(read_stretch(recording, start, end, channels, notify), name, output)
    elif channels:
        raise click.BadParameter("a SOURCE chooses the channels itself.", param_hint="--channel")
    else:
        network = pipeline_for(request.project(), silent).network
        rows = read_inputs(recording, network.inputs, network.outputs[0], start, end, notify)
        paths = [save_labelled_inputs(rows, network.inputs, name, output)]
    for path in paths:
        click.echo(f"Wrote {path}")
