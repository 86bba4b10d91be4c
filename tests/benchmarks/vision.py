"""Detectors and a segmenter on the AM67A with no settings, and the memory that scoring takes."""

import os
import shutil
import tempfile
from pathlib import Path

import npu_workbench
from npu_workbench.compiler.pipeline import Pipeline
from tests.benchmarks.measuring import cost_of, heading, row

CORPUS = Path(os.environ["NPU_WORKBENCH_CORPUS"])
COCO = CORPUS / "data" / "coco"
MODELS = {
    "yolov8n_320": {},
    "yolox_nano_416": {},
    "nanodet_m_320": {},
    "fastestdet_coco": {},
    "deeplabv3_mnv2_257": {},
    "ultraface_rfb320": {"labels": "none", "mean": "127", "scale": "1/128"},
}


def metrics_of(project):
    return {metric.key: metric for metric in Pipeline(project).accuracy.metrics}


def score_example(photos):
    metrics_of(
        npu_workbench.open("example:detector", evaluation=photos, settings={"labels": "none"})
    )


def main():
    heading("Photos scored", "100", "1,000", "Memory ratio", "Target")
    with tempfile.TemporaryDirectory() as many:
        for copy in range(10):
            shutil.copytree(COCO / "images", Path(many, str(copy)))
        costs = [cost_of(score_example, photos) for photos in (COCO / "images", Path(many))]
    row("`example:detector`", *map(str, costs), f"{costs[1].peak / costs[0].peak:.2f}", "1.3")

    print()
    heading("Model", "Metric", "Float", "AM67A", "Float's confident boxes kept")
    for name, settings in MODELS.items():
        project = npu_workbench.open(
            CORPUS / "models" / f"{name}.onnx",
            target="am67a",
            calibration=COCO / "calibration",
            evaluation=COCO / "images",
            settings=settings,
        )
        lead, *_ = (metrics := metrics_of(project)).values()
        kept = metrics["boxes_kept"].quantized_text if "boxes_kept" in metrics else ""
        row(name, lead.name, lead.float_text, lead.quantized_text, kept)


if __name__ == "__main__":
    main()
