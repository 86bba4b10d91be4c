"""One way through TI's compiler: a model, its configuration, and what to expect of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from npu_workbench.analysis.accuracy.score import Accuracy
from npu_workbench.analysis.cost.latency import estimate_latency
from npu_workbench.analysis.cost.refit import TimeSplit
from npu_workbench.base.arrays import Arrays
from npu_workbench.base.errors import file_access
from npu_workbench.engines.emulator import Emulator
from npu_workbench.model.tflite.records import TfliteModel
from npu_workbench.settings.options import Option, Settings, Value
from npu_workbench.targets.tidl.compile_options import (
    META_LAYERS,
    MODEL_TYPE,
    OF_CALIBRATION,
    changed_options,
)
from npu_workbench.targets.tidl.detection.layer import written_prototxt
from npu_workbench.targets.tidl.handoff.model import TidlModel, model_for_tidl
from npu_workbench.targets.tidl.handoff.samples import as_npz
from npu_workbench.targets.tidl.importer.optimizer import is_optimizer_off
from npu_workbench.targets.tidl.option_kinds import Fraction, Prototxt
from npu_workbench.targets.tidl.options import FRAMES, PREQUANTIZED, REFINE, quantization_options
from npu_workbench.targets.tidl.placement_options import (
    MOST_NODES,
    NO_OPTIMIZER,
    PLACEMENT_OPTIONS,
)
from npu_workbench.targets.tidl.releases import tools_option
from npu_workbench.targets.tidl.socs import Soc
from npu_workbench.targets.tidl.tflite.model import delegate_options, model_for_delegate
from npu_workbench.targets.tidl.tflite.placement import delegated_model
from npu_workbench.targets.tidl.timing import timing_of
from npu_workbench.targets.vendor.files import as_yaml, frames_of, plain_name
from npu_workbench.targets.vendor.handoff import Emulation, Handover
from npu_workbench.tasks.metrics import worst

_LEEWAY, _AMPLE_SQNR, _LEAST_SQNR = 6.0, 20.0, 1.0
"""Decibels. Two roundings of one model differ by up to twice as much as each does from float."""


@dataclass(frozen=True)
class Route:
    soc: Soc
    handover: Handover
    model: TidlModel
    emulation: Emulation
    suffix: str
    """Of its files' names."""
    tflite: TfliteModel | None = None
    """What the model was made from, if it goes through TI's TFLite delegate."""

    @classmethod
    def of(cls, soc: Soc, handover: Handover, suffix: str = "") -> "Route":
        if tflite := delegated_model(soc, handover.network, handover.settings):
            model = model_for_delegate(soc, tflite, handover)
            return cls(soc, handover, model, handover.emulate(), suffix, tflite)
        model = model_for_tidl(soc, tools_option(soc).of(handover.settings), handover)
        return cls(soc, handover, model, handover.emulate(), suffix)

    @property
    def settings(self) -> Settings:
        return self.handover.settings

    @property
    def is_optimizer_off(self) -> bool:
        return not self.tflite and is_optimizer_off(self.handover.network, self.settings)

    @property
    def replaced(self) -> tuple[str, ...]:
        """The nodes whose work TIDL's detection layer does."""
        return tuple(node.label for node, each in self.model.verdicts.items() if each.is_replaced)

    @property
    def frames(self) -> list[Arrays]:
        return frames_of(self.handover, FRAMES.of(self.settings))

    def files(self, samples: Sequence[Arrays]) -> dict[str, bytes]:
        names = self._names
        inputs = {
            f"inputs{self.suffix}/{index:03}.npz": as_npz(frame)
            for index, frame in enumerate(self.frames)
        }
        entry: dict[str, Any] = {
            "path": names["model"],
            "runtime": "tflitert" if self.tflite else "onnxrt",
            "inputs": list(inputs),
        }
        if self.is_optimizer_off:
            entry[NO_OPTIMIZER.key] = True
        config = {
            "compile_options": self._compile_options(len(inputs)),
            "models": {plain_name(self.handover.model_name) + self.suffix: entry},
        }
        return {
            names["model"]: self.model.encoded,
            names["config"]: as_yaml(config),
            names["expected"]: as_npz(*map(Emulator(self.handover.program), samples)),
            **inputs,
            **dict(self._attachments()),
        }

    @property
    def facts(self) -> dict[str, Any]:
        """For the scripts."""
        latency = estimate_latency(self.emulation.work, timing_of(self.soc))
        return {
            **self._names,
            "artifacts": f"artifacts{self.suffix}",
            "least_sqnr": None if self.replaced else _least_sqnr(self.emulation.accuracy),
            "estimate": latency and asdict(TimeSplit.of(latency)),
        }

    @property
    def accuracy_text(self) -> str:
        if (accuracy := self.emulation.accuracy) is None:
            return "not scored"
        lead = accuracy.metrics[0]
        # An SQNR may be named after an output, and no user's text enters the README.
        name = "SQNR" if lead.key == "sqnr" else lead.name
        return f"{name} {lead.quantized_text}"

    @property
    def _names(self) -> dict[str, str]:
        return {
            "model": f"model{self.suffix}.{'tflite' if self.tflite else 'onnx'}",
            "config": f"config{self.suffix}.yaml",
            "expected": f"samples/expected{self.suffix}.npz",
        }

    def _compile_options(self, frames: int) -> dict[str, Value]:
        """Defaults are written out where TI's documents and importer may disagree on them."""
        usual = (*quantization_options(self.soc.has_asymmetric_quantization), *PLACEMENT_OPTIONS)
        values = {each.key: each.of(self.settings) for each in usual if each is not REFINE}
        for option in changed_options(self.soc, self.settings):
            value = option.of(self.settings)
            if isinstance(option, Prototxt):
                value = _attached_name(option)
            values[option.key] = float(value) if isinstance(option, Fraction) else value
        values |= {**self.model.lists, FRAMES.key: frames}
        if self.replaced:
            values[META_LAYERS.key] = _attached_name(META_LAYERS)
            values.setdefault(MODEL_TYPE.key, "OD")
        if self.tflite:
            values |= delegate_options(self.tflite)
        if self.handover.is_tuned:
            values[PREQUANTIZED.key] = True
        if not values[MOST_NODES.key]:
            del values[MOST_NODES.key]
        return {key: _as_ti_spells_it(each) for key, each in values.items() if each not in ((), "")}

    def _attachments(self) -> Iterator[tuple[str, bytes]]:
        """A file of ranges need not exist: TI's tools then write it."""
        if written := written_prototxt(self.handover.network, self.settings):
            yield _attached_name(META_LAYERS), written
        for option in changed_options(self.soc, self.settings):
            if isinstance(option, Prototxt):
                path = Path(option.of(self.settings))
                if path.exists() or option not in OF_CALIBRATION:
                    with file_access("read", path):
                        yield _attached_name(option), path.read_bytes()


def _attached_name(option: Option[Any]) -> str:
    return f"{option.key.partition(':')[2]}.prototxt"


def _as_ti_spells_it(value: Value) -> Value:
    if isinstance(value, tuple):
        return ",".join(value)
    return int(value) if isinstance(value, bool) else value


def _least_sqnr(accuracy: Accuracy | None) -> float | None:
    """None where the emulator's own outputs are too far from float to hold the board to them."""
    if accuracy is None:
        return None
    least = min(worst(accuracy.metrics, "sqnr").merit - _LEEWAY, _AMPLE_SQNR)
    return round(least, 1) if least >= _LEAST_SQNR else None
