"""Fine-tuning on the corpus's models, over several seeds, beside plain quantization and Refine.

Run as `python -m tests.benchmarks.training`, with NPU_WORKBENCH_CORPUS set.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from msgspec.structs import replace

from npu_workbench.api.accuracy import train
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.project.project import Project
from npu_workbench.quantize.training.records import TrainingSettings

SEEDS = (0, 1, 2)


def cases(corpus, scratch):
    def project(model, bits, taught, unseen):
        files = [scratch / f"{Path(model).stem}-{part}.npz" for part in ("taught", "unseen")]
        for file, arrays in zip(files, (taught, unseen), strict=True):
            np.savez(file, **arrays)
        return Project(corpus / model, "f28p55x", *files).with_settings({"weight_bits": bits})

    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 1000), np.linspace(0, 2 * np.pi, 500)
    parts = ({"x": x[:, None], "targets": np.sin(x)[:, None]} for x in angles)
    yield project("tinpu/sine_float.onnx", 8, *parts)
    with np.load(corpus / "tinpu" / "cnn1d_float.npz") as data:
        halves = (slice(48), slice(48, None))
        parts = ({"x": data["inputs"][half], "labels": data["targets"][half]} for half in halves)
        yield project("tinpu/cnn1d_float.onnx", 2, *parts)
    keywords = corpus / "data" / "kws"
    with np.load(keywords / "evaluation.npz") as data:
        taught = {"x": np.load(keywords / "calibration.npy")}
        yield project("models/tiny_kws_float.onnx", 4, taught, dict(data))


def tell(method, project):
    metrics = Pipeline(project).accuracy.metrics
    print(f"  {method:22}", ", ".join(f"{each.name} {each.quantized_text}" for each in metrics))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        os.environ["NPU_WORKBENCH_HOME"] = scratch
        for project in cases(Path(os.environ["NPU_WORKBENCH_CORPUS"]), Path(scratch)):
            print(project.model.name)
            tell("plain", project.with_settings({"refine": False}))
            tell("Refine", project)
            for seed in SEEDS:
                start = perf_counter()
                tuned = train(
                    replace(project, training=TrainingSettings(seed=seed)), lambda _: None
                )
                tell(f"seed {seed}, {perf_counter() - start:.0f} s", tuned)
