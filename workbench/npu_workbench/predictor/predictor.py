"""The predict object, after MATLAB's hexagon.ENPU."""

import copy
import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from npu_workbench.base.arrays import Array
from npu_workbench.base.errors import InputError
from npu_workbench.compiler.bundle.manifest import read_bundle
from npu_workbench.engines.loop import ClosedLoop
from npu_workbench.predictor.layers import Properties, encodings_of, parse_ranges, properties_of
from npu_workbench.predictor.locked import Encodings, LockedModel
from npu_workbench.settings.options import Flag, Option, Settings
from npu_workbench.targets.catalog import target_named
from npu_workbench.targets.enpu.performance import FPS, FTRT_RATIO, PRIORITY

_PERFORMANCE: dict[str, Option[Any]] = {
    "frames_per_second": FPS,
    "ftrt_ratio": FTRT_RATIO,
    "priority": PRIORITY,
    "real_time": Flag(key="real_time", label="", help="", default=True),
}
_SWITCH = Flag(key="", label="", help="", default=False)
_RANGES = ("input_quantization_range", "output_quantization_range")


class Predictor:
    """Runs a compiled bundle on the emulator, one sample a call.

    Every argument is also a property. The first call locks them all, until `release`.
    Bad input raises ValueError, and changing a locked property RuntimeError.
    """

    def __init__(
        self,
        bundle: str | os.PathLike[str],
        input_quantization_range: ArrayLike | None = None,
        dequantize_output: bool = False,
        output_quantization_range: ArrayLike | None = None,
        use_default_performance_config: bool = True,
        frames_per_second: int = 1,
        ftrt_ratio: int = 10,
        priority: int = 3,
        real_time: bool = True,
    ) -> None:
        self._run: tuple[LockedModel, ClosedLoop] | None = None
        self._is_built = False
        self.bundle = bundle
        self.input_quantization_range: Any = input_quantization_range
        self.dequantize_output = dequantize_output
        self.output_quantization_range: Any = output_quantization_range
        self.use_default_performance_config = use_default_performance_config
        self.frames_per_second = frames_per_second
        self.ftrt_ratio = ftrt_ratio
        self.priority = priority
        self.real_time = real_time
        self._is_built = True
        self._encodings()
        _warn_about(self._inactive())

    @staticmethod
    def properties(bundle: str | os.PathLike[str]) -> Properties:
        """The target, and the input and output layers."""
        return properties_of(read_bundle(Path(bundle)))

    def predict(self, *inputs: ArrayLike) -> Array | tuple[Array, ...]:
        """One output comes back as an array of the layer's size, several as a tuple.

        Inputs that are state may be left out, and are then carried from call to call.
        """
        model, loop = self._run or self._start()
        outputs = model(inputs, loop)
        self._run = model, loop
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    __call__ = predict

    @property
    def is_locked(self) -> bool:
        return self._run is not None

    def reset(self) -> None:
        """Start a new sequence, with the state at its first value."""
        if self._run:
            self._run[1].reset()

    def release(self) -> None:
        """Free the emulator, and let the properties change again."""
        self._run = None

    def clone(self) -> Self:
        """An independent predictor with the same properties, which is locked if this one is."""
        twin = copy.copy(self)
        twin._run = self._run and (self._run[0], copy.copy(self._run[1]))
        return twin

    @property
    def frame_budget(self) -> float | None:
        """The seconds for a frame. None on a target that has no performance settings."""
        return target_named(self._properties.target).runtime.frame_budget(self._performance())

    @property
    def deadline(self) -> float | None:
        """The seconds for inference alone, likewise."""
        return target_named(self._properties.target).runtime.deadline(self._performance())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def __repr__(self) -> str:
        state = "locked" if self.is_locked else "unlocked"
        return f"<Predictor of {self.bundle} for {self._properties.target}, {state}>"

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            super().__setattr__(name, value)
            return
        if self._is_built and name not in vars(self):
            raise AttributeError(f"Predictor has no property '{name}' that can be set.")
        if self.is_locked:
            raise RuntimeError(f"{name} is locked since the first call. Call release() first.")
        before = self._inactive() if self._is_built else set()
        super().__setattr__(name, self._open(value) if name == "bundle" else _parse(name, value))
        if self._is_built:
            _warn_about(self._inactive() - (before - {name}))

    def _open(self, bundle: str | os.PathLike[str]) -> Path:
        opened = read_bundle(Path(bundle))
        properties = properties_of(opened)
        _check_sizes(properties)
        self._program, self._properties = opened.program, properties
        return Path(bundle)

    def _start(self) -> tuple[LockedModel, ClosedLoop]:
        model = LockedModel(self._program, self._properties, *self._encodings())
        return model, model.closed_loop()

    def _encodings(self) -> tuple[Encodings, Encodings | None]:
        inputs = encodings_of(_RANGES[0], self.input_quantization_range, self._properties.inputs)
        if not self.dequantize_output:
            return inputs, None
        layers = self._properties.outputs
        return inputs, encodings_of(_RANGES[1], self.output_quantization_range, layers)

    def _performance(self) -> Settings:
        if self.use_default_performance_config:
            return {}
        return {FPS.key: self.frames_per_second, FTRT_RATIO.key: self.ftrt_ratio}

    def _inactive(self) -> set[str]:
        """The properties that were given a value which their switch sets aside."""
        names = set()
        if self.use_default_performance_config:
            names = {n for n, option in _PERFORMANCE.items() if getattr(self, n) != option.default}
        if not self.dequantize_output and self.output_quantization_range is not None:
            names.add("output_quantization_range")
        return names


def _parse(name: str, value: Any) -> Any:
    if name in _RANGES:
        return parse_ranges(name, value)
    option = replace(_PERFORMANCE.get(name, _SWITCH), key=name)
    return option.parse(value.item() if isinstance(value, np.generic) else value)


def _warn_about(inactive: set[str]) -> None:
    for name in sorted(inactive):
        is_range = name in _RANGES
        cause = "dequantize_output is off" if is_range else "use_default_performance_config is on"
        warnings.warn(f"{name} has no effect while {cause}.", stacklevel=3)


def _check_sizes(properties: Properties) -> None:
    """Further inputs may be states, whose first axis is no batch."""
    target = target_named(properties.target)
    greatest = target.runtime.greatest_rank
    for layer in properties.inputs[:1]:
        if len(layer.size) > 1 and layer.size[0] != 1:
            raise InputError(
                f"Input '{layer.name}' has a batch of {layer.size[0]}, and a predictor takes only "
                "1. Compile the model with a batch of 1."
            )
    for layer in properties.inputs + properties.outputs:
        if greatest and len(layer.size) > greatest:
            raise InputError(
                f"'{layer.name}' has rank {len(layer.size)}, and the {target.device.accelerator} "
                f"takes {greatest} at most."
            )
