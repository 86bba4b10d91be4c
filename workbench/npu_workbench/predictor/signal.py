"""A bundle that is fed raw samples, as its generated C is."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from npu_workbench.base.arrays import Array, Arrays, shape_text
from npu_workbench.base.errors import InputError
from npu_workbench.compiler.bundle.manifest import read_bundle
from npu_workbench.data.features.decision import Decider
from npu_workbench.data.features.plan import plan_signal
from npu_workbench.data.features.stream import Window, WindowStream
from npu_workbench.data.preprocessing import Profile
from npu_workbench.data.samples import as_input
from npu_workbench.data.state import fixed_values
from npu_workbench.engines.catalog import start_engine
from npu_workbench.engines.loop import ClosedLoop
from npu_workbench.project.data_options import preprocessing_of


@dataclass(frozen=True, eq=False)
class Prediction:
    """What came of one window."""

    last: int
    """The place of the window's last sample, in the piece that completed it."""
    features: Array
    """The model's input."""
    outputs: Arrays
    """By name, in the units of the original model."""
    decision: int | None
    """The class, or -1 for none. None for a model that makes no decision."""


class SignalPredictor:
    """Takes a signal in pieces of any size, and keeps the window, the state and the smoothing.

    Raises InputError for a bundle or samples that do not fit.
    """

    def __init__(self, bundle: str | PathLike[str], channels: int | None = None) -> None:
        """`channels` is needed for several channels whose calibration data had no column names."""
        read = read_bundle(Path(bundle))
        program, profile = read.program, read.manifest.data or Profile()
        settings = replace(preprocessing_of(read.manifest.settings), like=profile)
        fixed = fixed_values(settings, program.input_buffers)
        fed = [port for port in program.input_buffers if port.name not in fixed]
        if len(fed) != 1:
            raise InputError(f"A signal feeds one input, and this model has {len(fed)} for data.")
        self._port, self._scores = fed[0], program.outputs[0]
        self._fixed = {
            name: row.reshape(program.buffers[name].shape) for name, row in fixed.items()
        }
        rate = settings.sample_rate or profile.sample_rate
        channels = channels or len(profile.columns.get(self._port.name, ())) or 1
        self._plan = plan_signal(self._port, channels, rate, settings)
        self._windows = WindowStream(self._plan)
        self._loop = ClosedLoop.of(start_engine("emulator", program), program)
        self._decide = Decider(self._plan.decision) if self._plan.decision else None

    @property
    def sample_rate(self) -> float | None:
        """In hertz, if the bundle knows it. Samples must come at this rate."""
        return self._plan.sample_rate or None

    def push(self, samples: ArrayLike) -> list[Prediction]:
        """Give time × channels, or one channel flat, in the units of the calibration data."""
        values, channels = np.asarray(samples, np.float64), self._plan.channels
        if values.ndim <= 1 and (channels == 1 or values.size in (0, channels)):
            values = values.reshape(-1, channels)
        if values.shape[1:] != (channels,):
            raise InputError(f"The samples are {shape_text(values.shape)}, not time × {channels}.")
        if not np.isfinite(values).all():
            raise InputError("The samples hold NaN or infinity. At a gap, call restart().")
        return list(map(self._predict, self._windows.push(values)))

    def restart(self) -> None:
        """Call it at a gap, so that no window spans that."""
        self._windows.restart()

    def _predict(self, window: Window) -> Prediction:
        if window.is_first:
            self._loop.reset()
            if self._decide:
                self._decide.restart()
        port = self._port
        features = as_input(self._plan(window.samples), port, "A window").reshape(port.shape)
        outputs = self._loop(self._fixed | {port.name: features})
        decision = self._decide(outputs[self._scores]) if self._decide else None
        return Prediction(window.last, features, outputs, decision)
