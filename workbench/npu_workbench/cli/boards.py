"""monitor, collect, ports, validate and label: watch a board, check it, and keep what it sent."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click
import msgspec
from msgspec.structs import replace

from npu_workbench.analysis.cost.latency import latency_text
from npu_workbench.api import live
from npu_workbench.base.disk import read_text
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import progress_bar, silent
from npu_workbench.base.wording import byte_text
from npu_workbench.cli.console import echo_json, echo_table, notify
from npu_workbench.cli.source import PATH, Request, takes_source, together
from npu_workbench.live.ports import is_url
from npu_workbench.live.recording import Recorder
from npu_workbench.live.signals import Block, Health, Origin, Role
from npu_workbench.live.validation import Validation
from npu_workbench.project.connections import (
    PROTOCOLS,
    USUAL_BAUD,
    DapOptions,
    PortConnection,
    ProtocolName,
    VirtualConnection,
)
from npu_workbench.project.monitor import Monitoring
from npu_workbench.tasks.results import class_name

if TYPE_CHECKING:
    from npu_workbench.live.stream import Stream

Machine = Literal["host", "qemu"]
_LARGEST_SOURCE = 2**20
_BYTE = click.IntRange(0, 255)


takes_board = together(
    click.option("--port", metavar="PORT_OR_URL", help="COM3, socket://HOST:N, udp://ADDRESS:N."),
    click.option("--baud", type=int, default=USUAL_BAUD, show_default=True),
    click.option(
        "--virtual",
        "machine",
        type=click.Choice(("host", "qemu"), case_sensitive=False),
        help="Build the firmware of SOURCE, and run it here in place of a board.",
    ),
)


takes_stream = together(
    takes_board,
    click.option("--protocol", type=click.Choice(PROTOCOLS), help="By default, workbench."),
    click.option("--struct", type=PATH, metavar="FILE.h", help="The C struct of binary frames."),
    click.option("--channels", default="", metavar="A,B,C", help="What the model takes, in order."),
    click.option("--live-preview", is_flag=True, help="dap: the results, not the sensor."),
    click.option("--sensor", type=_BYTE, default=0, metavar="INDEX", help="dap: which sensor."),
    click.option("--model", type=_BYTE, default=0, metavar="INDEX", help="dap: which model."),
    click.option(
        "--samples",
        type=click.IntRange(1),
        default=DapOptions().samples,
        metavar="N",
        help="dap: the length of a capture.",
    ),
    click.option("--repeat/--once", "repeats", default=True, help="dap: capture again."),
    click.option("--signed", is_flag=True, help="dap: read unsigned samples as signed."),
)
"""The arguments of `_connect`."""


def _connect(
    request: Request,
    record: Path | None,
    port: str | None,
    baud: int,
    machine: Machine | None,
    protocol: ProtocolName | None,
    struct: Path | None,
    channels: str,
    **dap: Any,
) -> "Stream":
    if port is None and request.source is None:
        raise InputError("Give --port, or a SOURCE for a virtual board. 'ports' lists the ports.")
    if (port and machine) or (port is None and (struct or protocol not in (None, "workbench"))):
        raise InputError("A virtual board has no --port, and speaks the workbench protocol.")
    if protocol != "dap" and DapOptions(**dap) != DapOptions():
        raise InputError("The options for dap have no meaning without --protocol dap.")
    if record and record.suffix.lower() in (".onnx", ".npuproj", ".npy", ".npz", ".h", ".c"):
        raise click.BadParameter("a recording is a .csv file.", param_hint="--record")
    project = request.project(output=record) if request.source else None
    source = read_text(struct, _LARGEST_SOURCE, "a struct") if struct else ""
    saved = project.monitor if project else Monitoring()
    connection = live.connection_to(port, saved, protocol, baud, source)
    if isinstance(connection, PortConnection):
        connection = replace(connection, dap=DapOptions(**dap))
    elif machine:
        connection = VirtualConnection(machine)
    names = [name.strip() for name in channels.split(",") if name.strip()]
    return live.connect(connection, project, channels=names, record=record)


def _above_zero(_: click.Context, __: click.Parameter, seconds: float | None) -> float | None:
    if seconds is not None and not seconds > 0:
        raise click.BadParameter("it must be above 0.")
    return seconds


@click.command()
@takes_source(required=False)
@takes_stream
@click.option("--seconds", type=float, callback=_above_zero, metavar="N", help="Or until Ctrl+C.")
@click.option("--record", type=PATH, metavar="OUT.csv", help="Written as the samples arrive.")
def monitor(
    request: Request, seconds: float | None, record: Path | None, **stream_options: Any
) -> None:
    """Watch a live signal, run the model on it, and record both.

    --port also takes 'microphone', 'camera', a recording or a video. With a SOURCE, the signal goes
    through its model, or a board that runs the model is held against the emulator. With a SOURCE
    and no port, the board is a virtual one.

    The exit status is 1 if no sample came, or if one differs from the emulator's.
    """
    stream = _connect(request, record, **stream_options)
    health, told, winner = stream.health, set[str](), None
    with stream, suppress(KeyboardInterrupt):
        for block in stream.blocks(seconds or math.inf):
            _echo_news(block, health, told)
            if block.health.inferred:
                winner = _echo_decisions(block, stream.classes, winner)
            health = block.health
    _echo_summary(health, stream.recorder, stream.connection.is_board)
    if not health.samples:
        notify(f"No sample came. {stream.silence_advice}")
    elif health.feed and not health.feed.channels:
        notify(f"Name the channels for {', '.join(health.feed.columns)} with --channels.")
    if not health.samples or health.mismatches:
        raise click.exceptions.Exit(1)


@click.command()
@click.argument("name", metavar="LABEL")
@takes_source(required=False)
@takes_stream
@click.option(
    "--seconds",
    type=float,
    default=2.0,
    callback=_above_zero,
    help="Of each take.",
    show_default=True,
)
@click.option("--takes", "count", type=click.IntRange(1), default=1, metavar="N", help="How many.")
@click.option("-o", "--output", type=PATH, required=True, metavar="FOLDER", help="The data set.")
def collect(
    request: Request, name: str, seconds: float, count: int, output: Path, **stream_options: Any
) -> None:
    """Record labelled takes from a live signal.

    They go to FOLDER/calibration/LABEL, and every fourth to FOLDER/evaluation/LABEL. With a SOURCE,
    they hold the channels that its model takes.
    """
    with _connect(request, None, **stream_options) as stream:
        for _ in range(count):
            for path in stream.collect(name, seconds, output).files:
                click.echo(f"Wrote {path}")


@click.command()
@click.argument("port", required=False)
def ports(port: str | None) -> None:
    """List the serial ports, or listen to a PORT and say which settings read it."""
    if port:
        with progress_bar() as show:
            found = live.detect_settings(PortConnection(port), lambda share: show("Listen", share))
        click.echo(f"--protocol {found.protocol}" + f" --baud {found.baud}" * (not is_url(port)))
    elif known := live.find_ports(silent):
        echo_table([(each.name, each.description) for each in known])
    else:
        notify("There is no serial port. Plug a board in, or try: monitor example:sine")


def _echo_decisions(block: Block, classes: Sequence[str], before: int | None) -> int | None:
    """A line whenever the quantized model's class changes. Returns the latest."""
    wanted = (Role.CLASS, Origin.EMULATOR)
    channels = (c for trace in block.traces for c in trace.channels if (c.role, c.origin) == wanted)
    if channel := next((c for c in channels if c.name.endswith("(emulator)")), None):
        for time, value in zip(*block.series(channel.name), strict=True):
            if value >= 0 and before != (before := int(value)):
                click.echo(f"{time:9.3f} s  {class_name(int(value), classes)}")
    return before


def _echo_news(block: Block, before: Health, told: set[str]) -> None:
    health = block.health
    for line in block.lines:
        click.echo(f"| {line}")
    if (health.state, health.advice) != (before.state, before.advice):
        click.echo(f"{health.state}. {health.advice}".strip(), err=True)
    notify(*(notice for notice in health.notices if notice not in told))
    told.update(health.notices)


def _echo_summary(health: Health, recorder: Recorder | None, is_board: bool) -> None:
    rows = [("Device", health.device)] if health.device else []
    rows += [("Received", byte_text(health.received_bytes))] * is_board
    rows += [
        ("Samples", f"{health.samples:,}"),
        ("Lost samples", f"{health.lost_samples:,}"),
        ("Damaged frames", f"{health.damaged_frames:,}"),
    ]
    if health.compared:
        matches = health.compared - health.mismatches
        rows.append(("Equal to the emulator", f"{matches:,} of {health.compared:,}"))
    if health.inferred or health.skipped:
        rows.append(("Inferences", f"{health.inferred:,}, and {health.skipped:,} skipped"))
    rows += [
        ("Unlike the calibration", each.remark)
        for each in (health.feed.departures if health.feed else ())
    ]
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
    if result.raw_chain:
        rows.append(("From raw samples", result.raw_chain.text(result.samples)))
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
