"""validate: a data set through a board, against the emulator."""

from contextlib import ExitStack

import click
import msgspec

from npu_workbench.analysis.latency import latency_text
from npu_workbench.cli.console import echo_json, echo_table, notify, progress_bar
from npu_workbench.cli.monitor import takes_board
from npu_workbench.cli.source import Request, takes_source
from npu_workbench.compiler.jobs import pipeline_for
from npu_workbench.errors import InputError
from npu_workbench.live.machines import Machine
from npu_workbench.live.validation import Validation


@click.command()
@takes_source()
@takes_board
@click.option("--samples", type=click.IntRange(1), metavar="N", help="Send only the first N.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def validate(
    request: Request,
    port: str | None,
    baud: int,
    machine: Machine | None,
    samples: int | None,
    as_json: bool,
) -> None:
    """Send the evaluation data to a board that runs the bundle's firmware.

    The exit status is 1 if an output differs from the emulator's, or the board has another model.
    """
    from npu_workbench.live.validating import validate_on_board
    from npu_workbench.live.virtual_board import VirtualBoard

    if (port is None) == (machine is None):
        raise InputError("Give either --port or --virtual. 'ports' lists the ports.")
    with progress_bar() as show, ExitStack() as boards:
        pipeline = pipeline_for(request.project(), lambda step: show(step.stage, step.share))
        if machine:
            port = boards.enter_context(VirtualBoard(pipeline, machine)).url
        result = validate_on_board(
            pipeline, port or "", baud, samples, lambda share: show("Validate", share)
        )
    notify(*result.notices)
    if as_json:
        fields = msgspec.structs.asdict(result) | {"accuracy": result.accuracy.metrics}
        echo_json(fields)
    else:
        _echo_validation(result)
    if not result.has_passed:
        raise click.exceptions.Exit(1)


def _echo_validation(result: Validation) -> None:
    rows = [
        ("Device", result.device),
        ("Equal to the emulator", f"{result.exact_matches:,} of {result.samples:,}"),
    ]
    if result.first_mismatch is not None:
        rows.append(("First mismatch", f"sample {result.first_mismatch:,}, counted from 0"))
        rows.append(("Largest difference", f"{result.largest_difference:.3g}"))
    echo_table(rows)
    click.echo(f"\nAccuracy (the device's outputs, {result.accuracy.basis})")
    scores = [(m.name, m.float_text, m.quantized_text) for m in result.accuracy.metrics]
    echo_table([("", "Float", "Device"), *scores])
    click.echo(f"\nLatency ({result.basis})")
    times = [(t.stage, *map(latency_text, (t.median, t.least, t.most))) for t in result.latencies]
    echo_table([("", "Median", "Least", "Most"), *times])
