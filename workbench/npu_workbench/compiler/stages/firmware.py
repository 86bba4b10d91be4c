"""A project's firmware, with the signal that it stores."""

from collections.abc import Mapping
from math import prod

import numpy as np

from npu_workbench.codegen.signal.firmware import Playback, Span, firmware_files, wiring_of
from npu_workbench.codegen.sources import GeneratedC
from npu_workbench.data.features.plan import SignalPlan
from npu_workbench.data.samples import Samples, spread
from npu_workbench.program.program import Program
from npu_workbench.project.monitor import Converter
from npu_workbench.project.project import Project, Stimulus
from npu_workbench.targets.vendor.handoff import HandOff

_STORED_VALUES = 1024
"""In a bundle, whose stimulus may have to fit a microcontroller's flash."""
_SPANNED_WINDOWS = 64


def bundled_firmware(
    project: Project,
    program: Program,
    code: GeneratedC,
    plan: SignalPlan | None,
    samples: Samples,
    hand_off: HandOff | None,
) -> dict[str, str]:
    wiring, make_port = wiring_of(code, plan), project.chip.device.port
    port: Mapping[str, str] = make_port(wiring, project.settings, hand_off) if make_port else {}
    playback = first_samples(program, plan, samples, project.stimulus)
    return firmware_files(program, wiring, plan, playback, port)


def first_samples(
    program: Program, plan: SignalPlan | None, samples: Samples, stimulus: Stimulus
) -> Playback:
    driven, reading = next(iter(samples.readings.items()))
    played = samples.first(inferences_in(_STORED_VALUES, program, plan))
    raw = reading.original if plan and reading.channels else None
    # An ADC must have room for the loudest sample, which is rarely among the first.
    probed = [
        (raw or reading.rows.__getitem__)(at)
        for at in spread(len(samples), min(len(samples), _SPANNED_WINDOWS))
    ]
    span = float(min(map(np.min, probed))), float(max(map(np.max, probed)))
    return Playback(
        driven,
        list(played.feeds(program.input_buffers)),
        [raw(index) for index in range(len(played))] if raw else [],
        plan.sample_rate / plan.hop if plan and plan.sample_rate else stimulus.rate,
        _span_of(stimulus.adc) or span,
        _span_of(stimulus.dac),
    )


def inferences_in(values: int, program: Program, plan: SignalPlan | None) -> int:
    """How many fit into this many stored values, and one at least."""
    inputs = sum(prod(buffer.shape) for buffer in program.input_buffers)
    raw = plan.channels * max(plan.window, plan.hop) if plan else 0
    return max(values // max(inputs, raw), 1)


def _span_of(converter: Converter) -> Span | None:
    if not converter.bits:
        return None
    return -converter.reference if converter.bipolar else 0.0, converter.reference
