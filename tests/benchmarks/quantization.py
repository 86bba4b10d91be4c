"""Time and memory of quantizing MobileNet, beside onnxruntime's quantize_static.

Run as `python -m tests.benchmarks.quantization`, with NPU_WORKBENCH_CORPUS set, on Linux.
Each case has a fresh process and an empty cache, and is timed from the files to the result.
"""

import logging
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from onnxruntime import InferenceSession, quantization

from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.project.project import Project
from tests.benchmarks.measuring import cost_of, heading, row
from tests.support.photos import photo_rows

LEVEL_0 = {"accuracy_level": 0, "advanced_options:calibration_frames": 100_000}
REFINE = {"refine": True}


class Feeds(quantization.CalibrationDataReader):
    def __init__(self, name, rows):
        self._feeds = ({name: sample[None]} for sample in rows)

    def get_next(self):
        return next(self._feeds, None)


def with_onnxruntime(model, data, input_name):
    logging.disable(logging.WARNING)
    quantization.quantize_static(
        model, data.with_suffix(".onnx"), Feeds(input_name, np.load(data, mmap_mode="r"))
    )


def with_the_workbench(model, data, target, settings):
    return Pipeline(Project(model, target, calibration=data).with_settings(settings)).program


def main(corpus, folder):
    model, photos = corpus / "models" / "mobilenetv1_025.onnx", photo_rows(corpus, "calibration")
    few, many = folder / "few.npy", folder / "many.npy"
    np.save(few, photos)
    np.save(many, np.concatenate([np.roll(photos, 7 * step, axis=2) for step in range(10)]))
    port = InferenceSession(model).get_inputs()[0].name
    cases = {
        "`am67a`, level 0": ("The peer's time", with_the_workbench, "am67a", LEVEL_0),
        "`enpu-v6`, Refine": ("20 s", with_the_workbench, "enpu-v6", REFINE),
        "`cortex-m4`, Refine": ("20 s", with_the_workbench, "cortex-m4", REFINE),
        "Peer: onnxruntime's `quantize_static`": ("", with_onnxruntime, port),
    }
    counts = f"{len(photos)} samples", f"{10 * len(photos)} samples"
    heading("Method", "Target", *counts, "Memory ratio (target 1.3)")
    for name, (target, job, *rest) in cases.items():
        costs = [cost_of(job, model, data, *rest) for data in (few, many)]
        row(name, target, *map(str, costs), f"{costs[1].peak / costs[0].peak:.2f}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(os.environ["NPU_WORKBENCH_CORPUS"]), Path(scratch))
