"""The C twin of a signal's preprocessing: from a window of samples to the model's input."""

from dataclasses import dataclass
from math import prod

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.codegen.memory import Size
from npu_workbench.codegen.steps import CTable
from npu_workbench.codegen.syntax import C_TYPES
from npu_workbench.codegen.templates import render
from npu_workbench.codegen.views import Storage, TensorView
from npu_workbench.data.features import SignalPlan, Spectrum
from npu_workbench.data.preprocessing import CHANNELS_FIRST

_FLOAT = C_TYPES["float32"]
_FRAME, _BIN, _CHANNEL = range(3)


@dataclass(frozen=True)
class Features:
    files: dict[str, str]
    tables: list[CTable]
    ram: Size


def generate_features(plan: SignalPlan, module: str) -> Features:
    spectrum = plan.spectrum
    arrays = {
        "mean": np.broadcast_to(plan.normalize.mean, plan.channels),
        "scale": np.broadcast_to(plan.normalize.scale, plan.channels),
    }
    if spectrum:
        arrays |= _spectrum_tables(spectrum)
    tables = [
        CTable(name, _FLOAT if values.dtype.kind == "f" else C_TYPES["int32"], values.tolist())
        for name, values in arrays.items()
    ]
    values = {
        "module": module,
        "plan": plan,
        "spectrum": spectrum,
        "has_fft": spectrum is not None and _has_fft(spectrum),
        "result": _result(plan),
        "tables": tables,
    }
    files = {f"{module}_features.{end}": render(f"features.{end}", **values) for end in "hc"}
    floats = spectrum.fft_size + spectrum.fft_size // 2 + 1 if spectrum else 0
    return Features(files, tables, Size(floats * _FLOAT.bytes, floats * _FLOAT.words))


def _result(plan: SignalPlan) -> TensorView:
    """Frames × bins × channels. Without a spectrum, each time step is a frame with one bin."""
    frames, bins = (plan.spectrum.frames, plan.spectrum.bins) if plan.spectrum else (plan.window, 1)
    plane = (_BIN, _FRAME) if plan.is_frequency_first else (_FRAME, _BIN)
    order = (_CHANNEL, *plane) if plan.layout == CHANNELS_FIRST else (*plane, _CHANNEL)
    shape = (frames, bins, plan.channels)
    return TensorView(Storage("", _FLOAT, prod(shape)), shape, order)


def _has_fft(spectrum: Spectrum) -> bool:
    return spectrum.fft_size > 1 and spectrum.fft_size.bit_count() == 1


def _spectrum_tables(spectrum: Spectrum) -> dict[str, Array]:
    size = spectrum.fft_size
    phases = 2 * np.pi * np.arange(size // 2 + 1 if _has_fft(spectrum) else size) / size
    tables = {"taper": spectrum.weights, "cosine": np.cos(phases), "sine": np.sin(phases)}
    if spectrum.filters is None:
        return tables
    # A triangle covers a run of bins. One too narrow to hold a bin keeps a single zero.
    runs = [np.flatnonzero(band) if band.any() else np.zeros(1, int) for band in spectrum.filters.T]
    weights = [band[run] for band, run in zip(spectrum.filters.T, runs, strict=True)]
    return tables | {
        "band_first_bin": np.array([run[0] for run in runs]),
        "band_length": np.array([len(run) for run in runs]),
        "band_weights": np.concatenate(weights),
    }
