"""Validate on board: send it a data set, and hold its answers against the emulator's."""

import secrets
import time
from contextlib import closing

import numpy as np

from npu_workbench.analysis.accuracy.score import measure_accuracy
from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Tick, silent
from npu_workbench.codegen.firmware import flattened
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.engines.loop import ClosedLoop
from npu_workbench.live.flat import tensors_in
from npu_workbench.live.link import BoardLink
from npu_workbench.live.ports import USUAL_BAUD
from npu_workbench.live.protocols.frames import Description
from npu_workbench.live.protocols.workbench import Result, WorkbenchDecoder
from npu_workbench.live.signals import Role, State
from npu_workbench.live.sources.comparison import Twin
from npu_workbench.live.validation import StageTime, Validation

_CONNECT_SECONDS = 5.0
_FIRST_PATIENCE_SECONDS = 0.5
_ATTEMPTS = 5
_BITS_A_BYTE = 10
_STEP_SECONDS = 0.02


def validate_on_board(
    pipeline: Pipeline,
    port: str,
    baud: int = USUAL_BAUD,
    most_samples: int | None = None,
    tick: Tick = silent,
) -> Validation:
    """With the evaluation data. Raises InputError if the board does not answer or does not fit."""
    twin, samples = Twin(pipeline), pipeline.trial_samples.first(most_samples)
    differences: list[float] = []
    seconds: list[Array] = []
    with closing(_Board(port, baud)) as board:
        description = board.description()
        sizes = description.size_of(Role.INPUT), description.size_of(Role.OUTPUT, Role.SCORE)
        if misfit := twin.misfit(*sizes):
            raise InputError(misfit)

        def on_board(feed: Arrays) -> dict[str, Array]:
            row = flattened(feed, feed.keys())
            result = board.run(row, description)
            gaps = np.abs(result.outputs.astype(float) - twin.emulated(row))
            differences.append(float(np.nan_to_num(gaps, nan=np.inf).max()))
            seconds.append(result.seconds)
            return dict(tensors_in(result.outputs, twin.outputs))

        rows = (flattened(feed, feed.keys()) for feed in samples.feeds(twin.inputs))
        in_float = (tensors_in(twin.in_float(row), twin.outputs) for row in rows)
        steps = ClosedLoop.of(on_board, pipeline.program).run(samples, tick)
        answers = (outputs for _, outputs in steps)
        results = zip(in_float, answers, strict=True)
        accuracy = measure_accuracy(results, samples, pipeline.split_of(samples))
    stranger = twin.stranger(description.model)
    return Validation(
        device=description.device,
        samples=len(samples),
        exact_matches=differences.count(0),
        largest_difference=max(differences),
        first_mismatch=next((index for index, gap in enumerate(differences) if gap), None),
        accuracy=accuracy,
        latencies=_latencies(description.stages, np.array(seconds)),
        basis=description.basis,
        is_same_model=not stranger,
        notices=tuple(filter(None, (stranger, *samples.notices, *accuracy.notices))),
    )


class _Board:
    """One request at a time, asked again if the line or a reset has swallowed it."""

    def __init__(self, port: str, baud: int) -> None:
        self._decoder, self._baud = WorkbenchDecoder(streams=False), baud
        self._link = BoardLink(port, baud, self._decoder)
        self._number = secrets.randbits(31)  # Unlike any that an earlier run left unanswered.

    def description(self) -> Description:
        end = time.monotonic() + _CONNECT_SECONDS
        while not self._decoder.description:
            health = self._link.read(_STEP_SECONDS).health
            is_absent = health.state is State.DISCONNECTED and not self._link.has_connected
            if is_absent or time.monotonic() > end:
                advice = " ".join([*health.notices, health.advice])
                raise InputError(f"The board does not answer. {advice.strip()}")
        return self._decoder.description

    def run(self, inputs: Array, expected: Description) -> Result:
        self._number += 1
        sending = (inputs.nbytes + 4 * expected.size_of(*Role)) * _BITS_A_BYTE / self._baud
        for attempt in range(_ATTEMPTS):
            self.description()
            self._decoder.request_run(self._number, inputs)
            end = time.monotonic() + sending + _FIRST_PATIENCE_SECONDS * 2**attempt
            while time.monotonic() < end:
                self._link.exchange(_STEP_SECONDS)
                if self._decoder.description not in (None, expected):
                    raise InputError("The board's firmware changed during the validation.")
                if (result := self._decoder.result) and result.number == self._number:
                    return result
            self._decoder.greet()  # A board that streams may be too busy for a long request.
        raise InputError(
            f"The board has not answered {_ATTEMPTS} requests to run an input. Check the wire to "
            "its receive pin."
        )

    def close(self) -> None:
        self._link.close()


def _latencies(stages: tuple[str, ...], seconds: Array) -> tuple[StageTime, ...]:
    columns = [*zip(stages, seconds.T, strict=True), ("total", seconds.sum(axis=1))]
    return tuple(
        StageTime(stage, float(np.median(column)), float(column.min()), float(column.max()))
        for stage, column in columns
        if column.any()
    )
