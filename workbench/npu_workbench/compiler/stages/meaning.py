"""Whether a model finds boxes or masks: from its metadata, its graph and its float outputs."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from npu_workbench.base.arrays import Arrays, shape_text
from npu_workbench.base.errors import InputError, Question
from npu_workbench.base.runtime import OnnxSession
from npu_workbench.compiler.cache import cache_key, cached
from npu_workbench.compiler.stages.network import Prepared, open_model
from npu_workbench.data import pixels
from npu_workbench.data.annotations import DETECTION, PICTURE_TASKS, SEGMENTATION
from npu_workbench.data.kinds import RANDOM
from npu_workbench.data.pixels import Raster
from npu_workbench.data.preprocessing import AUTO, NO_LABELS, Preprocessing
from npu_workbench.data.readers.classes import classes_noted
from npu_workbench.data.readers.files import prepared_anew, read_samples
from npu_workbench.data.readers.masks import find_masks
from npu_workbench.data.samples import Samples, squeezed
from npu_workbench.model.graph import Graph
from npu_workbench.model.onnx.writer import float_session, to_onnx
from npu_workbench.project.data_options import states_range
from npu_workbench.project.project import Project
from npu_workbench.settings.common import CUT_OUTPUTS
from npu_workbench.tasks.detection.decoder import HEADS, Decoder, heads_that_fit, likely_heads
from npu_workbench.tasks.detection.grids import Cells
from npu_workbench.tasks.segmentation import ClassMap, are_masks
from npu_workbench.tasks.tail import SELECTIONS, cut_off_tail, dequantizing_tail
from npu_workbench.tasks.task import first_output

_PROBED = 6
_SMALLEST_PICTURE = 16
_NO_DETECTOR = {"It is no detector: only compare its outputs": {"task": "regression"}}


class Meaning(Struct, frozen=True):
    task: str
    decoder: str = AUTO
    class_count: int | None = None
    """None where the outputs hold the numbers of classes."""


class TailModel(Struct, frozen=True):
    model: bytes = b""
    """As ONNX. Empty unless a decode tail is cut off, or the outputs are quantized."""
    selects: bool = False


class Vision:
    """For a model that takes no pictures it finds nothing, and does no work."""

    def __init__(self, project: Project, prepared: Prepared, steps: Preprocessing) -> None:
        self._project, self._prepared, self._steps = project, prepared, steps
        self._network = prepared.network
        rasters = (Raster.fitting(port.shape, steps.layout) for port in self._network.inputs)
        self.canvas = next(filter(None, rasters), None)

    @cached_property
    def meaning(self) -> Meaning:
        stated = self._stated
        if stated in PICTURE_TASKS and self.canvas is None:
            raise InputError(f"The task is {stated}, but no input of the model takes a picture.")
        if not (stated in PICTURE_TASKS or (stated == AUTO and self._may_see)):
            return Meaning(stated)
        if (probe := self._probe()) is None:
            is_open = stated == DETECTION and self._steps.decoder == AUTO
            return Meaning(AUTO if is_open else stated, self._steps.decoder)
        samples, has_masks = probe
        tries = list(self._tries(samples))
        contents = [list(each.contents(self._network.inputs)) for each in tries]
        known = (stated, self._steps.decoder, has_masks)
        key = cache_key("meaning", self._prepared.key, contents, known)
        return cached(key, Meaning, lambda: self._meaning_of(self._outputs_on(tries), has_masks))

    @cached_property
    def decoder(self) -> Decoder | None:
        return self._decoder(self.meaning.decoder) if self.meaning.task == DETECTION else None

    @cached_property
    def tail(self) -> TailModel:
        if tail := dequantizing_tail(self._network):
            return TailModel(to_onnx(tail).SerializeToString())
        if not self._prepared.model.cut.outputs:
            return TailModel()
        return cached(cache_key("tail", self._prepared.key), TailModel, self._cut_tail)

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """As the user or the model names them. A detector's scores leave the background out."""
        names = self._steps.classes or classes_noted(self._prepared.model.metadata)
        has_background = self.decoder and len(names) - 1 == self.meaning.class_count
        return names[1:] if has_background and "background" in names[0].lower() else names

    @property
    def _stated(self) -> str:
        steps = self._steps
        has_boxes = steps.labels.lower().endswith((".json", ".yaml", ".yml"))
        is_implied = steps.task == AUTO and (steps.decoder != AUTO or has_boxes)
        return DETECTION if is_implied else steps.task

    @property
    def _may_see(self) -> bool:
        outputs = self._network.outputs
        are_rows = all(each.is_static and len(squeezed(each.shape)) < 2 for each in outputs)
        return bool(self.canvas and min(self.canvas.size) >= _SMALLEST_PICTURE and not are_rows)

    def _probe(self) -> tuple[Samples, bool] | None:
        """A few samples, and whether any of the data has masks."""
        paths = filter(None, (self._project.calibration, self._project.evaluation))
        steps, found = replace(self._steps, task=SEGMENTATION), []
        for path in sorted(paths, key=lambda path: path == RANDOM):
            with suppress(InputError):  # Whoever needs this data will say what is wrong with it.
                found.append((path, read_samples(path, self._network.inputs, steps)))
        if not found:
            return None
        return found[0][1].spread(_PROBED), any(self._has_masks(*each) for each in found)

    def _has_masks(self, path: Path, samples: Samples) -> bool:
        assert self.canvas
        if samples.photos and self._steps.labels != NO_LABELS:
            with suppress(InputError):
                return bool(find_masks(path, samples.photos, self._steps.labels, False))
        return are_masks(samples.truth, self.canvas)

    def _tries(self, samples: Samples) -> Iterator[Samples]:
        """The range of pixels may depend on the head, so it is not known yet."""
        yield samples
        if samples.photos and not states_range(self._project.settings):
            with suppress(InputError):  # An input of whole numbers has only the one range.
                ports = self._network.inputs
                other = prepared_anew(samples, ports, pixels.UNIT.applied_to(self._steps))
                other.feed(0, ports)
                yield other

    def _outputs_on(self, tries: Sequence[Samples]) -> list[list[Arrays]]:
        session = float_session(self._network)
        return [list(map(session, each.feeds(self._network.inputs))) for each in tries]

    def _meaning_of(self, tries: Sequence[Sequence[Arrays]], has_masks: bool) -> Meaning:
        assert self.canvas
        stated, first = self._stated, tries[0][0]
        if stated != SEGMENTATION and (name := self._head_of(tries)):
            found = self._decoder(name).read(first)
            class_count = found.scores.shape[1] if isinstance(found, Cells) else None
            return Meaning(DETECTION, name, class_count)
        class_map = ClassMap.fitting(first_output(first).shape, self.canvas)
        if class_map is None:
            return Meaning(stated)
        is_evident = any(
            all(class_map.is_evident(first_output(each), self.canvas) for each in outputs)
            for outputs in tries
        )
        if not (stated == SEGMENTATION or has_masks or is_evident):
            return Meaning(AUTO)
        has_one_score = class_map.axis is None and self._network.outputs[0].is_float
        return Meaning(SEGMENTATION, class_count=2 if has_one_score else class_map.classes)

    def _head_of(self, tries: Sequence[Sequence[Arrays]]) -> str | None:
        if self._steps.decoder != AUTO:
            return self._steps.decoder
        decoder = self._decoder(AUTO)
        tries = [list(map(decoder.tail, outputs)) for outputs in tries]
        selects = self.tail.selects or _selects(self._network)
        fitting = heads_that_fit(tries[0][0], decoder.canvas, selects)
        names = likely_heads(fitting, tries, decoder.canvas)
        metadata = self._prepared.model.metadata
        is_noted = pixels.is_by_ultralytics(metadata) and metadata.get("task") == "detect"
        if is_noted and "yolov8" in fitting:
            return "yolov8"
        if self._stated == DETECTION:
            names = names or fitting
        if len(names) > 1:
            raise Question(
                "Which head does this detector have? Its outputs make sense in several ways.",
                {HEADS[name].title: {"decoder": name} for name in names} | _NO_DETECTOR,
            )
        if not names and self._stated == DETECTION:
            shapes = ", ".join(shape_text(each.shape) for each in tries[0][0].values())
            raise InputError(
                f"No known head of a detector has outputs of {shapes}. A script or a plug-in can "
                "bring its own decoder."
            )
        return next(iter(names), None)

    def _decoder(self, name: str) -> Decoder:
        assert self.canvas
        decoder = Decoder(name, self.canvas.size)
        return replace(decoder, tail=OnnxSession(self.tail.model)) if self.tail.model else decoder

    def _cut_tail(self) -> TailModel:
        with suppress(InputError):  # A model may be cut because its end cannot be understood.
            whole = open_model(self._project.with_settings({CUT_OUTPUTS.key: ""})).normal.graph
            if tail := cut_off_tail(whole, self._network.outputs):
                OnnxSession(model := to_onnx(tail).SerializeToString())
                return TailModel(model, _selects(tail))
        return TailModel()


def _selects(graph: Graph) -> bool:
    return any(node.op in SELECTIONS for node in graph.nodes)
