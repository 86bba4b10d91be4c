"""Live inference on a camera's or a video's frames, prepared as the calibration pictures were."""

import time
from dataclasses import replace

import numpy as np

from npu_workbench.base.errors import InputError
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.pixels import Raster, with_calibrated_range
from npu_workbench.data.preprocessing import Preprocessing
from npu_workbench.data.readers.images import picture_as_input
from npu_workbench.data.samples import Port
from npu_workbench.live.inference.pair import HOST_BASIS, ModelInputs, ModelPair
from npu_workbench.live.inference.taps import Shown
from npu_workbench.live.signals import INFER, PICTURE, Block, Origin, Overlay, Timings
from npu_workbench.project.data_options import states_range

_STAGES = ("prepare", INFER)


class PictureInference:
    """The picture gets the quantized model's result, and a second one the float model's."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._inputs, self._pair = ModelInputs(pipeline), ModelPair(pipeline)
        self._port, *others = self._inputs.fed
        if others:
            raise InputError(f"A picture cannot feed the model's further input '{others[0].name}'.")
        self._steps, self._inferred = _steps_for(pipeline, self._port), 0

    def __call__(self, block: Block) -> Block:
        if (pixels := block.images.get(PICTURE)) is None:
            return replace(block, health=replace(block.health, inferred=self._inferred))
        laps = [time.perf_counter()]
        row, framing = picture_as_input(pixels, self._port, self._steps)
        rows = self._inputs.rows({self._port.name: row[None]})
        laps.append(time.perf_counter())
        emulated = self._pair.emulator(rows)
        laps.append(time.perf_counter())
        in_float, shown = self._pair.float_model(rows), Shown()
        self._pair.show(shown, block.traces[0].times, 0.0, emulated, in_float)
        self._inferred += 1
        outputs = {PICTURE: emulated, f"{PICTURE} ({Origin.FLOAT})": in_float}
        return replace(
            block,
            health=replace(block.health, inferred=self._inferred),
            traces=(*block.traces, *shown.traces),
            timings=Timings(_STAGES, np.diff(laps)[None], HOST_BASIS),
            images=dict.fromkeys(outputs, pixels)
            | ({} if self._pair.reads_pictures else shown.images),
            leaders=shown.leaders,
            overlays={
                name: Overlay(self._pair.result(each, 0, framing), framing.photo)
                for name, each in outputs.items()
            },
        )


def _steps_for(pipeline: Pipeline, port: Port) -> Preprocessing:
    """A model that was calibrated on arrays has yet to be told the range of its pixels."""
    steps = pipeline.data.preprocessing
    channels = Raster.of(port, steps.layout).channels
    is_told = steps.like.pixel_bits or steps.normalizes or states_range(pipeline.project.settings)
    if is_told or np.dtype(port.dtype).kind != "f":
        return steps
    return with_calibrated_range(steps, port.name, channels)
