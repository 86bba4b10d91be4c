"""Recent networks on the AM67A: Refine and `tune`, beside onnxruntime's quantizer and NNCF.

    pip install timm nncf
    python -m tests.benchmarks networks            # or tests.benchmarks.networks NAME ...

The classifiers come from Hugging Face. The peers' models run in onnxruntime with its optimizer off.
"""

import logging
import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx

import npu_workbench as nw
from npu_workbench.base.runtime import OnnxSession
from npu_workbench.compiler.pipeline import Pipeline
from tests.benchmarks.measuring import cost_of, heading, row
from tests.benchmarks.quantization import Feeds

CORPUS = Path(os.environ["NPU_WORKBENCH_CORPUS"])
PHOTOS, COCO = CORPUS / "data" / "photos", CORPUS / "data" / "coco"
AIMS = {
    "mobilenetv3_small_100.lamb_in1k": (65, 95),
    "efficientnet_b0.ra_in1k": (96, 97),
    "deit_tiny_patch16_224.fb_in1k": (93, 95),
    "mobilenetv1_025": (93, 97),
    "yolox_nano_416": (31, 34.5),
}


def export(name, path):
    """Gives the settings that prepare photos as the network was trained."""
    import timm
    import torch

    network = timm.create_model(name, pretrained=True).eval()
    torch.onnx.export(network, torch.zeros(1, 3, 224, 224), path, opset_version=17, dynamo=False)
    usual = network.pretrained_cfg
    return {
        "mean": [255 * mean for mean in usual["mean"]],
        "scale": [1 / (255 * deviation) for deviation in usual["std"]],
        "resize": "crop",
        "crop_fraction": usual["crop_pct"],
        "interpolation": usual["interpolation"],
    }


def project_of(name, folder):
    model = CORPUS / "models" / f"{name}.onnx"
    if name.startswith("yolox"):
        return nw.open(model, "am67a", COCO / "calibration", COCO / "images")
    photos, settings = PHOTOS / "evaluation", {"mean": 127.5, "scale": 1 / 127.5}
    if not model.exists():
        settings = export(name, model := folder / f"{name}.onnx")
        (photos := folder / "photos").mkdir()
        for photo in sorted((PHOTOS / "evaluation").iterdir())[::2]:
            shutil.copy(photo, photos)
    return nw.open(
        model, "am67a", PHOTOS / "calibration", photos, {}, settings | {"labels": "none"}
    )


def with_refine(project, cache):
    os.environ["NPU_WORKBENCH_CACHE"] = cache  # Scoring then finds the program.
    Pipeline(project).program  # noqa: B018


def with_tune(project):
    result = nw.tune(project)
    return result.metrics, result.chosen.factor


def with_onnxruntime(model, port, rows):
    from onnxruntime import quantization

    logging.disable(logging.WARNING)
    output = rows.with_suffix(".onnx")
    quantization.quantize_static(model, output, Feeds(port, np.load(rows)), per_channel=True)
    return output.read_bytes()


def with_nncf(model, port, rows):
    os.environ["NNCF_CI"] = "1"  # No telemetry.
    import nncf

    nncf.set_log_level(logging.ERROR)
    sys.stdout = sys.stderr  # Its progress bars.
    feeds = nncf.Dataset([{port: sample[None]} for sample in np.load(rows)])
    kind = nncf.ModelType.TRANSFORMER if "deit" in model.name else None
    return nncf.quantize(onnx.load(model), feeds, model_type=kind).SerializeToString()


def figure(metrics):
    return next(f"{m.quantized:.1f}" for m in metrics if m.key in ("map", "agreement"))


def measure(name, folder):
    project = project_of(name, folder)
    pipeline, rows = Pipeline(project), folder / "rows.npy"
    (port,) = ports = pipeline.network.inputs
    np.save(rows, [feed[port.name][0] for feed in pipeline.calibration.feeds(ports)])
    model = onnx.load(project.model)
    if model.opset_import[0].version < 13:  # Scales for each channel need it.
        model = onnx.version_converter.convert_version(model, 13)
    onnx.save(model, peers_model := folder / f"peers-{name}.onnx")

    cost = cost_of(with_refine, project, os.environ["NPU_WORKBENCH_CACHE"])
    cells = [f"{figure(pipeline.accuracy.metrics)} ({cost.of_cpu})"]
    for peer in (with_onnxruntime, with_nncf):
        cost = cost_of(peer, peers_model, port.name, rows)
        score = pipeline.accuracy_on(OnnxSession(cost.result))
        cells.append(f"{figure(score.metrics)} ({cost.of_cpu})")
    cost = cost_of(with_tune, project)
    metrics, factor = cost.result
    aims = map(str, AIMS[name])
    row(name, next(aims), *cells, next(aims), f"{figure(metrics)} at {factor:.2f}× ({cost.of_cpu})")


if __name__ == "__main__":
    heading("Network", "Aim", "Refine", "onnxruntime", "NNCF", "Aim, tuned", "`tune`")
    for each in sys.argv[1:] or AIMS:
        with TemporaryDirectory() as scratch:
            os.environ["NPU_WORKBENCH_CACHE"] = f"{scratch}/cache"
            measure(each, Path(scratch))
