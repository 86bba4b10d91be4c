"""monitor, ports, validate and label: watch a board, check it, and keep what it sent."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import click
import msgspec
from msgspec.structs import replace

from npu_workbench.analysis.cost.latency import latency_text
from npu_workbench.api import live
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import progress_bar, silent, stage_progress
from npu_workbench.base.wording import byte_text
from npu_workbench.cli.console import echo_json, echo_table, notify
from npu_workbench.cli.source import PATH, Command, Request, takes_source
from npu_workbench.live.recording import Recorder
from npu_workbench.live.signals import Block, Health
from npu_workbench.live.validation import Validation
from npu_workbench.project.connections import (
    PROTOCOLS,
    USUAL_BAUD,
    DapOptions,
    PortConnection,
    ProtocolName,
    VirtualConnection,
)

Machine = Literal["host", "qemu"]
_BYTE = click.IntRange(0, 255)


def takes_board(command: Command) -> Command:
    options = (
        click.option("--port", metavar="PORT_OR_URL", help="COM3, /dev/ttyACM0, socket://HOST:N."),
        click.option("--baud", type=int, default=USUAL_BAUD, show_default=True),
        click.option(
            "--virtual",
            "machine",
            type=click.Choice(("host", "qemu"), case_sensitive=False),
            help="Build the firmware of SOURCE, and run it here in place of a board.",
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@takes_source(required=False)
@takes_board
@click.option("--protocol", type=click.Choice(PROTOCOLS), default="workbench", show_default=True)
@click.option("--seconds", type=float, metavar="N", help="Without it, run until Ctrl+C.")
@click.option("--record", type=PATH, metavar="OUT.csv", help="Written as the samples arrive.")
@click.option("--live-preview", is_flag=True, help="dap: the inference results, not the sensor.")
@click.option("--sensor", type=_BYTE, default=0, metavar="INDEX", help="dap: which sensor.")
@click.option("--model", type=_BYTE, default=0, metavar="INDEX", help="dap: which model.")
@click.option(
    "--samples",
    type=click.IntRange(1),
    default=DapOptions().samples,
    metavar="N",
    help="dap: the length of a capture.",
)
@click.option("--repeat/--once", "repeats", default=True, help="dap: capture again and again.")
@click.option("--signed", is_flag=True, help="dap: read unsigned samples as signed.")
def monitor(
    request: Request,
    port: str | None,
    baud: int,
    machine: Machine | None,
    protocol: ProtocolName,
    seconds: float | None,
    record: Path | None,
    **dap: Any,
) -> None:
    """Watch a board, and record what it sends.

    With a SOURCE, the board's inferences are held against the emulator's. With a SOURCE and no
    port, the board is a virtual one.

    The exit status is 1 if no sample came, or if one differs from the emulator's.
    """
    if seconds is not None and not seconds > 0:
        raise click.BadParameter("it must be above 0.", param_hint="--seconds")
    if port is None and request.source is None:
        raise InputError("Give --port, or a SOURCE for a virtual board. 'ports' lists the ports.")
    if (port and machine) or (port is None and protocol != "workbench"):
        raise InputError("A virtual board has no --port, and speaks the workbench protocol.")
    if protocol != "dap" and DapOptions(**dap) != DapOptions():
        raise InputError(f"The options for dap have no meaning with --protocol {protocol}.")
    if record and record.suffix.lower() in (".onnx", ".npuproj", ".npy", ".npz"):
        raise click.BadParameter("a recording is a .csv file.", param_hint="--record")

    project = request.project(output=record) if request.source else None
    connection = VirtualConnection(machine) if machine else live.connection_to(port, protocol, baud)
    if isinstance(connection, PortConnection):
        connection = replace(connection, dap=DapOptions(**dap))
    with stage_progress() as report:
        stream = live.connect(connection, project, record=record, progress=report)
    health = stream.health
    with stream, suppress(KeyboardInterrupt):
        for block in stream.blocks(seconds or math.inf):
            _echo_news(block, health)
            health = block.health
    _echo_summary(health, stream.recorder)
    if not health.samples:
        notify(f"No sample came. {stream.silence_advice}")
    if not health.samples or health.mismatches:
        raise click.exceptions.Exit(1)


@click.command()
def ports() -> None:
    """List the serial ports."""
    if found := live.find_ports(silent):
        echo_table([(port.name, port.description) for port in found])
    else:
        notify("There is no serial port. Plug a board in, or try: monitor example:sine")


def _echo_news(block: Block, before: Health) -> None:
    health = block.health
    for line in block.lines:
        click.echo(f"| {line}")
    if (health.state, health.advice) != (before.state, before.advice):
        click.echo(f"{health.state}. {health.advice}".strip(), err=True)
    notify(*(notice for notice in health.notices if notice not in before.notices))


def _echo_summary(health: Health, recorder: Recorder | None) -> None:
    rows = [("Device", health.device)] if health.device else []
    rows += [
        ("Received", byte_text(health.received_bytes)),
        ("Samples", f"{health.samples:,}"),
        ("Lost samples", f"{health.lost_samples:,}"),
        ("Damaged frames", f"{health.damaged_frames:,}"),
    ]
    if health.compared:
        matches = health.compared - health.mismatches
        rows.append(("Equal to the emulator", f"{matches:,} of {health.compared:,}"))
    if recorder:
        rows.append(("Recorded", f"{recorder.rows:,} rows in {recorder.path}"))
    echo_table(rows)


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
    if (port is None) == (machine is None):
        raise InputError("Give either --port or --virtual. 'ports' lists the ports.")
    board = VirtualConnection(machine) if machine else PortConnection(port or "", baud)
    with progress_bar() as show:
        result = live.validate_board(
            request.project(),
            board,
            samples,
            lambda step: show(step.stage, step.share),
            lambda share: show("Validate", share),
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
    if request.source and channels:
        raise click.BadParameter("a SOURCE chooses the channels itself.", param_hint="--channel")
    project = request.project() if request.source else None
    for path in live.label_recording(
        project, recording, (start, end), channels, name, output, notify
    ):
        click.echo(f"Wrote {path}")
