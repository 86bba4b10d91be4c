"""Time and memory of quantizing MobileNet, beside onnxruntime's quantize_static.

Run as `python -m tests.benchmarks.quantization`, with NPU_WORKBENCH_CORPUS set, on Linux.
Each case has a fresh process and an empty cache, and is timed from the files to the result.
"""

import logging
import os
import re
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from onnxruntime import InferenceSession, quantization

from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.project.project import Project
from tests.support.photos import photo_rows

LEVEL_0 = {"accuracy_level": 0, "advanced_options:calibration_frames": 100_000}
REFINE = {"refine": True}


class Feeds(quantization.CalibrationDataReader):
    def __init__(self, name, rows):
        self._feeds = ({name: row[None]} for row in rows)

    def get_next(self):
        return next(self._feeds, None)


def with_onnxruntime(model, data, input_name):
    logging.disable(logging.WARNING)
    quantization.quantize_static(
        model, data.with_suffix(".onnx"), Feeds(input_name, np.load(data, mmap_mode="r"))
    )


def with_the_workbench(model, data, target, settings):
    return Pipeline(Project(model, target, calibration=data).with_settings(settings)).program


def measured(job, *arguments):
    with TemporaryDirectory() as cache:
        os.environ["NPU_WORKBENCH_CACHE"] = cache
        start = time.perf_counter()
        job(*arguments)
        seconds = time.perf_counter() - start
    # Unlike ru_maxrss, this peak is not inherited from the parent process.
    kilobytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return seconds, int(kilobytes) / 1024


def in_fresh_process(job, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measured, job, *arguments).result()


def main(corpus, folder):
    model, photos = corpus / "models" / "mobilenetv1_025.onnx", photo_rows(corpus, "calibration")
    few, many = folder / "few.npy", folder / "many.npy"
    np.save(few, photos)
    np.save(many, np.concatenate([np.roll(photos, 7 * step, axis=2) for step in range(10)]))
    cases = {
        "quantize_static": (with_onnxruntime, InferenceSession(model).get_inputs()[0].name),
        "am67a, level 0": (with_the_workbench, "am67a", LEVEL_0),
        "enpu-v6, Refine": (with_the_workbench, "enpu-v6", REFINE),
        "cortex-m4, Refine": (with_the_workbench, "cortex-m4", REFINE),
    }
    print(f"{'':18}{len(photos):>8} samples{10 * len(photos):>12} samples   memory ratio")
    for name, (job, *rest) in cases.items():
        results = [in_fresh_process(job, model, data, *rest) for data in (few, many)]
        columns = "".join(f"{seconds:7.2f} s{peak:6.0f} MB  " for seconds, peak in results)
        print(f"{name:18}{columns}{results[1][1] / results[0][1]:8.2f}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(os.environ["NPU_WORKBENCH_CORPUS"]), Path(scratch))
