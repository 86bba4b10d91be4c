"""measured.json, which the hand-off's infer.py writes."""

from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct

from npu_workbench.analysis.cost.latency import latency_text
from npu_workbench.analysis.cost.refit import TimeSplit
from npu_workbench.base.errors import InputError
from npu_workbench.targets.vendor.readback import ResultFile, VendorResults, VendorRun

Amount = Annotated[float, Meta(ge=0)]


class _Counters(Struct):
    """The medians of all runs, in seconds and bytes."""

    total: Amount
    accelerator: Amount
    copying: Amount
    ddr_read: Amount
    ddr_written: Amount


class _Output(Struct):
    shape: tuple[Annotated[int, Meta(ge=0)], ...]
    data: bytes
    """Little-endian float32."""


class _Record(Struct):
    tidl_run: Literal[1]
    route: Literal["main", "float"]
    stamp: str
    samples_digest: str
    on_board: bool
    sqnr: float
    least_sqnr: float | None
    runs: int
    counters: _Counters | None
    estimate: TimeSplit | None
    outputs: Annotated[list[list[_Output]], Meta(min_length=1)]


def read_run(file: ResultFile, reading: VendorResults) -> None:
    try:
        record = msgspec.json.decode(file.text, type=_Record)
        outputs = [
            [np.frombuffer(each.data, "<f4").reshape(each.shape) for each in sample]
            for sample in record.outputs
        ]
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(f"{file.path.name} is damaged: {error}. Run infer.py again.") from error
    place = "the board" if record.on_board else "TI's host emulation"
    place += ", by the float route" * (record.route == "float")
    reading.facts["SQNR against the emulator"] = f"{record.sqnr:.1f} dB"
    if record.least_sqnr is not None and record.sqnr < record.least_sqnr:
        reading.fail(
            f"On {place}, the outputs are {record.sqnr:.1f} dB from the emulator's, and "
            f"{record.least_sqnr:g} dB is expected."
        )
    time = None
    if (counters := record.counters) and counters.total > 0:
        time = TimeSplit(counters.total, min(counters.accelerator, counters.total))
        reading.facts |= {
            "Latency": f"{latency_text(counters.total)}, the median of {record.runs:,} runs",
            "Of that, in subgraphs": latency_text(counters.accelerator),
            "Of that, copying": latency_text(counters.copying),
            "DDR traffic": f"{counters.ddr_read / 1e6:.1f} MB read, "
            f"{counters.ddr_written / 1e6:.1f} MB written",
        }
    reading.run = VendorRun(
        place, record.stamp, record.samples_digest, outputs, time, record.estimate
    )
