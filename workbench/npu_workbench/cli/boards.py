"""monitor, ports, validate and label: watch a board, check it, and keep what it sent."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import click
import msgspec

from npu_workbench.analysis.cost.latency import latency_text
from npu_workbench.api.models import pipeline_for
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import silent
from npu_workbench.base.wording import byte_text
from npu_workbench.cli.console import echo_json, echo_table, notify, progress_bar, stage_progress
from npu_workbench.cli.source import PATH, Command, Request, takes_source
from npu_workbench.live.link import PROTOCOLS, BoardLink, open_link
from npu_workbench.live.orders import Machine
from npu_workbench.live.ports import USUAL_BAUD, list_ports
from npu_workbench.live.protocols.dap import DapOptions
from npu_workbench.live.recording import Recorder
from npu_workbench.live.signals import Block, Health, Source, State
from npu_workbench.live.sources.replay import read_inputs, read_stretch
from npu_workbench.live.takes import save_labelled, save_labelled_inputs
from npu_workbench.live.validation import Validation
from npu_workbench.project.project import Project

_BLOCK_SECONDS = 0.05
_OPENING_SECONDS = 1.0
"""A port that has never opened is tried for this long. One that has is waited for."""
_BYTE = click.IntRange(0, 255)


def takes_board(command: Command) -> Command:
    options = (
        click.option("--port", metavar="PORT_OR_URL", help="COM3, /dev/ttyACM0, socket://HOST:N."),
        click.option("--baud", type=int, default=USUAL_BAUD, show_default=True),
        click.option(
            "--virtual",
            "machine",
            type=click.Choice(Machine, case_sensitive=False),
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
    default=DapOptions.samples,
    metavar="N",
    help="dap: the length of a capture.",
)
@click.option("--repeat/--once", "repeats", default=True, help="dap: capture again and again.")
@click.option("--signed", "is_signed", is_flag=True, help="dap: read unsigned samples as signed.")
def monitor(
    request: Request,
    port: str | None,
    baud: int,
    machine: Machine | None,
    protocol: str,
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
    link, source = _open(project, port, baud, machine, protocol, DapOptions(**dap))
    health, recorder = Health(State.CONNECTING), None
    with closing(source), suppress(KeyboardInterrupt):
        for block in _blocks(link, source, seconds or math.inf):
            # Made only now, so that a mistyped port does not cost an earlier recording.
            if record and link.has_connected:
                recorder = recorder or Recorder(record)
                recorder.write(block)
            if link.has_connected:
                _echo_news(block, health)
            health = block.health
    if not link.has_connected:
        raise InputError(health.advice or f"{port} did not open in time.")
    _echo_summary(health, recorder)
    if not health.samples:
        notify(f"No sample came. {health.advice or link.silence_advice}")
    if not health.samples or health.mismatches:
        raise click.exceptions.Exit(1)


@click.command()
def ports() -> None:
    """List the serial ports."""
    if found := list_ports():
        echo_table([(port.name, port.description) for port in found])
    else:
        notify("There is no serial port. Plug a board in, or try: monitor example:sine")


def _open(
    project: Project | None,
    port: str | None,
    baud: int,
    machine: Machine | None,
    protocol: str,
    dap: DapOptions,
) -> tuple[BoardLink, Source]:
    """The link, and the source that reads through it."""
    if project is None:
        link = open_link(port or "", baud, protocol, dap)
        return link, link
    from npu_workbench.live.sources.comparison import Compared
    from npu_workbench.live.sources.virtual_board import VirtualLink

    with stage_progress() as report:
        pipeline = pipeline_for(project, report)
        pipeline.program  # noqa: B018 (it is made before the board starts to send)
        if port is None:
            link = VirtualLink(pipeline, machine or Machine.HOST)
        else:
            link = open_link(port, baud, protocol, dap)
        return link, Compared(link, pipeline)


def _blocks(link: BoardLink, source: Source, seconds: float) -> Iterator[Block]:
    start = time.monotonic()
    while (elapsed := time.monotonic() - start) < seconds:
        yield (block := source.read(min(_BLOCK_SECONDS, seconds - elapsed)))
        is_absent = block.health.state is State.DISCONNECTED and not link.has_connected
        if block.health.state is State.ENDED or (is_absent and elapsed > _OPENING_SECONDS):
            return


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
    from npu_workbench.live.sources.validator import validate_on_board
    from npu_workbench.live.sources.virtual_board import VirtualBoard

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
