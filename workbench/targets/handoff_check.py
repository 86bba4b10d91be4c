"""Run a handed-over model in onnxruntime, and hold it to what its target expects."""

from dataclasses import dataclass

import numpy as np

from npu_workbench.analysis.accuracy import decibels
from npu_workbench.arrays import Array
from npu_workbench.data.samples import Samples
from npu_workbench.emulator.fast import Emulator
from npu_workbench.errors import InputError
from npu_workbench.model.writing import float_session
from npu_workbench.progress import Tick, silent
from npu_workbench.runtime import Session
from npu_workbench.targets.handoff import MODEL, Baseline, Expectation, HandOff, Handover


@dataclass(frozen=True)
class Agreement:
    passes: bool
    text: str


@dataclass
class _Tally:
    """One output, over all samples."""

    values: int = 0
    unequal: int = 0
    signal: float = 0.0
    noise: float = 0.0

    def add(self, expected: Array, found: Array) -> None:
        expected, found = (np.nan_to_num(each).astype(np.float64) for each in (expected, found))
        # A length that depends on the data may differ, and then nothing counts as reproduced.
        errors = expected - found if expected.shape == found.shape else np.append(expected, found)
        self.values += errors.size
        self.unequal += int(np.count_nonzero(errors))
        self.signal += float(np.square(expected).sum())
        self.noise += float(np.square(errors).sum())

    @property
    def sqnr(self) -> float:
        ratio = decibels(self.signal, self.noise) if self.noise else np.inf
        return -np.inf if ratio is None else ratio


def check_hand_off(
    hand_off: HandOff, handover: Handover, samples: Samples, tick: Tick = silent
) -> Agreement:
    try:
        tallies = _compare(hand_off, handover, samples, tick)
    except InputError as error:
        return Agreement(False, str(error))
    return _judge(tallies, hand_off.expectation, len(samples))


def _compare(hand_off: HandOff, handover: Handover, samples: Samples, tick: Tick) -> list[_Tally]:
    network, program, expectation = handover.network, handover.program, hand_off.expectation
    if expectation.baseline is Baseline.EMULATOR:
        baseline = map(Emulator(program), samples.feeds(program.input_buffers))
    else:
        baseline = map(float_session(network), samples.feeds(network.inputs))
    results = map(Session(hand_off.files[MODEL]), samples.feeds(program.input_buffers, tick))
    tallies = {name: _Tally() for name in program.outputs}
    for expected, found in zip(baseline, results, strict=True):
        for name, tally in tallies.items():
            scale = expectation.output_scales.get(name)
            tally.add(expected[name], found[name] * np.float32(scale) if scale else found[name])
    return list(tallies.values())


def _judge(tallies: list[_Tally], expectation: Expectation, samples: int) -> Agreement:
    baseline, least = expectation.baseline, expectation.least_sqnr
    basis = f"on {samples:,} sample{'s' * (samples != 1)}"
    unequal, values = sum(t.unequal for t in tallies), sum(t.values for t in tallies)
    if not unequal:
        return Agreement(True, f"In onnxruntime it equals {baseline} exactly {basis}.")
    if least is None:
        return Agreement(False, f"{unequal:,} of {values:,} values differ from {baseline} {basis}.")
    sqnr = min(tally.sqnr for tally in tallies)
    return Agreement(
        sqnr >= least,
        f"In onnxruntime it has an SQNR of {sqnr:.1f} dB against {baseline} {basis}; "
        f"at least {least:g} dB is expected.",
    )
