"""The analogue end of the signal chain: the generator, and the converters."""

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.project.monitor import Converter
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
        case Waveform.CHIRP:
            within = times % stimulus.sweep
            slope = (stimulus.end_frequency - stimulus.frequency) / stimulus.sweep
            level = (1 + np.sin(2 * np.pi * within * (stimulus.frequency + slope * within / 2))) / 2
        case Waveform.NOISE:
            level = noise.uniform(size=len(times))
        case Waveform.DATA:
            raise ValueError("Data is replayed, not generated.")
    return np.asarray(stimulus.low + (stimulus.high - stimulus.low) * level)


def convert(converter: Converter, values: Array, noise: np.random.Generator) -> tuple[Array, bool]:
    """The nearest of the converter's levels, and whether any value lay beyond its range."""
    if not converter.bits:
        return values, False
    low = -converter.reference if converter.bipolar else 0.0
    step = (converter.reference - low) / 2**converter.bits
    codes = (values.astype(float) - low) / step
    clips = bool(codes.min() < -0.5 or codes.max() > 2**converter.bits + 0.5)
    if converter.noise:
        codes = codes + noise.normal(0, converter.noise, codes.shape)
    return np.rint(codes).clip(0, 2**converter.bits - 1) * step + low, clips
