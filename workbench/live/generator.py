"""The signal generator."""

import numpy as np

from npu_workbench.arrays import Array
from npu_workbench.project.project import Stimulus, Waveform


def generate(stimulus: Stimulus, times: Array, noise: np.random.Generator) -> Array:
    """The waveform at the given seconds, between the stimulus's low and high."""
    phase = times * stimulus.frequency % 1
    match stimulus.waveform:
        case Waveform.RAMP:
            level = phase
        case Waveform.SINE:
            level = (1 + np.sin(2 * np.pi * phase)) / 2
        case Waveform.SQUARE:
            level = (phase < 0.5).astype(float)
        case Waveform.NOISE:
            level = noise.uniform(size=len(times))
        case Waveform.DATA:
            raise ValueError("Data is replayed, not generated.")
    return np.asarray(stimulus.low + (stimulus.high - stimulus.low) * level)
