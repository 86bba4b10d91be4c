"""Validate on board: send it a data set, and hold its answers against the emulator's."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np

from npu_workbench.analysis.accuracy.score import measure_accuracy
from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Tick, silent
from npu_workbench.codegen.signal.features import tolerance_of
from npu_workbench.codegen.signal.wiring import flattened
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.features.decision import Decider, DecisionRule
from npu_workbench.data.features.plan import SignalPlan
from npu_workbench.data.features.stream import continuation
from npu_workbench.data.samples import Samples
from npu_workbench.engines.emulator import Emulator
from npu_workbench.engines.loop import ClosedLoop
from npu_workbench.live.flat import tensors_in
from npu_workbench.live.link import BoardLink
from npu_workbench.live.ports import USUAL_BAUD
from npu_workbench.live.protocols.frames import Description
from npu_workbench.live.protocols.workbench import Result, WorkbenchDecoder
from npu_workbench.live.signals import Role, State
from npu_workbench.live.sources.comparison import Twin
from npu_workbench.live.validation import RawChain, StageTime, Validation
from npu_workbench.program.program import Program

_CONNECT_SECONDS = 5.0
_FIRST_PATIENCE_SECONDS = 0.5
_ATTEMPTS = 5
_BITS_A_BYTE = 10
_STEP_SECONDS = 0.02


@dataclass(frozen=True, eq=False)
class _Trial:
    """What came of one sample."""

    result: Result
    difference: float
    """Of its outputs from the emulator's."""
    is_right: bool
    feature_error: float | None = None
    has_same_decision: bool | None = None


def validate_on_board(
    pipeline: Pipeline,
    port: str,
    baud: int = USUAL_BAUD,
    most_samples: int | None = None,
    tick: Tick = silent,
) -> Validation:
    """With the evaluation data. Raises InputError if the board does not answer or does not fit."""
    twin, samples = Twin(pipeline), pipeline.trial_samples.first(most_samples)
    plan, trials = pipeline.signal_plan, list[_Trial]()
    with closing(_Board(port, baud)) as board:
        description = board.description()
        sizes = description.size_of(Role.INPUT), description.size_of(Role.OUTPUT, Role.SCORE)
        if misfit := twin.misfit(*sizes):
            raise InputError(misfit)
        is_signal = all(reading.channels for reading in samples.readings.values())
        if plan and is_signal and description.most_pushed:
            run = _from_raw_samples(board, twin, pipeline, plan, samples)
        else:
            run = _from_inputs(board, twin, pipeline.program, samples)

        def answers() -> Iterator[Arrays]:
            for trial in run:
                trials.append(trial)
                tick(len(trials) / len(samples))
                yield tensors_in(trial.result.outputs, twin.outputs)

        rows = (flattened(feed, feed.keys()) for feed in samples.feeds(twin.inputs))
        in_float = (tensors_in(twin.in_float(row), twin.outputs) for row in rows)
        results = zip(in_float, answers(), strict=True)
        accuracy = measure_accuracy(results, samples, pipeline.split_of(samples))
    stranger = twin.stranger(description.model)
    return Validation(
        device=description.device,
        samples=len(samples),
        exact_matches=sum(trial.is_right for trial in trials),
        largest_difference=max(trial.difference for trial in trials),
        first_mismatch=next((at for at, trial in enumerate(trials) if not trial.is_right), None),
        accuracy=accuracy,
        latencies=_latencies(description.stages, np.array([t.result.seconds for t in trials])),
        basis=description.basis,
        is_same_model=not stranger,
        notices=tuple(filter(None, (stranger, *samples.notices, *accuracy.notices))),
        raw_chain=_raw_chain(trials),
    )


def _from_inputs(
    board: "_Board", twin: Twin, program: Program, samples: Samples
) -> Iterator[_Trial]:
    description, trials = board.description(), []

    def on_board(feed: Arrays) -> dict[str, Array]:
        row = flattened(feed, feed.keys())
        result = board.run(row, description)
        difference = _difference(result.outputs, twin.emulated(row))
        trials.append(_Trial(result, difference, not difference))
        return dict(tensors_in(result.outputs, twin.outputs))

    for _ in ClosedLoop.of(on_board, program).run(samples):
        yield trials.pop()


def _from_raw_samples(
    board: "_Board", twin: Twin, pipeline: Pipeline, plan: SignalPlan, samples: Samples
) -> Iterator[_Trial]:
    """The board computes features in float32, so they may round otherwise than the workbench's.

    Its outputs must be the emulator's for its own features, and those must be close.
    """
    ((name, reading),) = samples.readings.items()
    assert reading.original
    description, program, earlier = board.description(), pipeline.program, None
    span, scores = pipeline.data.profile.ranges.get(name, ()), prod(twin.outputs[0].shape)
    rule = plan.decision if description.size_of(Role.OTHER) == 1 else None
    for index, (feed, outputs) in enumerate(ClosedLoop.of(Emulator(program), program).run(samples)):
        window = reading.original(index)
        new = None if index in samples.starts else continuation(plan, earlier, window)
        if new is None:
            as_board, as_emulator = (Decider(rule or DecisionRule()) for _ in range(2))
        result = board.push(window if new is None else new, new is None, description)
        earlier, emulated = window, flattened(outputs, program.outputs)

        features = np.append(feed[name], span)
        error = _difference(tensors_in(result.inputs, twin.inputs)[name], feed[name])
        are_close = error <= tolerance_of(features)
        expected = twin.emulated(result.inputs) if are_close else emulated
        difference = _difference(result.outputs, expected)
        is_right, is_same = are_close and not difference, None
        if rule:
            (decision,) = result.others.tolist()
            is_right &= decision == as_board(result.outputs[:scores])
            is_same = decision == as_emulator(emulated[:scores])
        yield _Trial(result, difference, is_right, error / (float(np.ptp(features)) or 1), is_same)


def _difference(found: Array, expected: Array) -> float:
    return float(np.nan_to_num(np.abs(found.astype(float) - expected), nan=np.inf).max())


def _raw_chain(trials: list[_Trial]) -> RawChain | None:
    errors = [trial.feature_error for trial in trials if trial.feature_error is not None]
    same = [trial.has_same_decision for trial in trials if trial.has_same_decision is not None]
    return RawChain(max(errors), sum(same) if same else None) if errors else None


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
        return self._ask(partial(self._decoder.request_run, inputs=inputs), inputs.size, expected)

    def push(self, samples: Array, is_afresh: bool, expected: Description) -> Result:
        """The last of the samples must complete a window, and no other."""
        fits = samples.shape[1] == expected.raw_channels
        for start in range(0, len(samples) * fits, expected.most_pushed):
            piece = samples[start : start + expected.most_pushed]
            request = partial(
                self._decoder.request_push, samples=piece, is_afresh=is_afresh and not start
            )
            result = self._ask(request, piece.size, expected)
            if result.outputs.size:
                if start + len(piece) == len(samples):
                    return result
                break
        raise InputError(
            "The board takes other windows of the signal than this project, or it has restarted. "
            "Compile, and flash the bundle's firmware."
        )

    def _ask(self, request: Callable[[int], None], values: int, expected: Description) -> Result:
        self._number += 1
        sending = 4 * (values + expected.size_of(*Role)) * _BITS_A_BYTE / self._baud
        for attempt in range(_ATTEMPTS):
            self.description()
            request(self._number)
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
    return tuple(StageTime.of(stage, column) for stage, column in columns if column.any())
