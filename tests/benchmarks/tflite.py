"""The corpus's TFLite files against LiteRT, and ONNX models on their way to an Ethos-U55.

Run as `python -m tests.benchmarks.tflite`, with NPU_WORKBENCH_CORPUS set.
"""

import os
from pathlib import Path

import numpy as np
from PIL import Image

import npu_workbench as npu
from npu_workbench.compiler.budgeting import budgets_of
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.engines.emulator import Emulator
from npu_workbench.model.onnx.writer import float_session
from npu_workbench.targets.vendor.tflite import LiteRt, as_int8_tflite
from tests.benchmarks.measuring import heading, row
from tests.support.tflite import in_litert, interpreter_of

CORPUS = Path(os.environ["NPU_WORKBENCH_CORPUS"])


def samples(name):
    return np.load(CORPUS / "data" / name / "evaluation.npz")["x"].astype(np.float32)


def photos(side, count):
    paths = sorted((CORPUS / "data/coco/images").iterdir())[:count]
    return np.float32([Image.open(path).convert("RGB").resize((side, side)) for path in paths])


ROWS = {
    "resnet8_float": lambda: samples("cifar10"),
    "kws_hybrid": lambda: samples("kws"),
    "sine_int8": lambda: np.arange(-128, 128),
    "kws_int8": lambda: np.rint(samples("kws") / 0.5847029 + 83).clip(-128, 127),
    "resnet8_int8": lambda: samples("cifar10") - 128,
    "vww_int8": lambda: photos(96, 100) - 128,
    "mnist_lstm_int8": lambda: samples("mnist") - 128,
    "deeplabv3_dm05_uint8": lambda: photos(513, 5),
    "movenet_lightning_int8": lambda: photos(192, 20),
}


def agreement(expected, found):
    """A segmenter's output holds its answers already."""
    if expected.dtype == np.int64:
        return f"{100 * (expected == found).mean():.1f} % of pixels"
    is_classifier = expected.ndim == 3 and expected.shape[-1] > 1
    same = (expected.argmax(-1) == found.argmax(-1)).mean()
    return f"{100 * same:.1f} %" if is_classifier else "–"


def read(name):
    path = CORPUS / "tflite" / f"{name}.tflite"
    pipeline, interpreter = Pipeline(npu.open(path, "cortex-m4")), interpreter_of(path.read_bytes())
    (port,), (output,) = pipeline.network.inputs, pipeline.network.outputs
    is_quantized = pipeline.is_prequantized
    engine = Emulator(pipeline.program) if is_quantized else float_session(pipeline.network)
    rows = [np.reshape(each, port.shape).astype(port.dtype) for each in ROWS[name]()]
    expected = np.array([in_litert(interpreter, x)[output.name] for x in rows])
    found = np.array([engine({port.name: x})[output.name] for x in rows])
    apart = np.abs(expected.astype(float) - found)
    figures = agreement(expected, found), f"{100 * (apart == 0).mean():.1f} %", f"{apart.max():.2g}"
    row(name, str(len(rows)), *figures)


def written(name, project):
    pipeline = Pipeline(project)
    program, top_1 = pipeline.program, pipeline.accuracy.metrics[0]
    engines = Emulator(program), LiteRt(as_int8_tflite(pipeline.handover).whole, program)
    feeds = list(pipeline.scored.feeds(program.input_buffers))
    ours, theirs = (np.array([run(feed)[program.outputs[0]] for feed in feeds]) for run in engines)
    on_cpu = sum(verdict.placement.is_refusal for verdict in pipeline.inspection.verdicts)
    scores = f"{top_1.float_model:.1f} %", f"{top_1.quantized:.1f} %", agreement(ours, theirs)
    row(name, str(len(feeds)), *scores, str(on_cpu), budgets_of(pipeline).latency.text)


if __name__ == "__main__":
    heading("File", "Samples", "Same answer", "Equal values", "Largest difference")
    for each in ROWS:
        read(each)
    print()
    heading("Model", "Samples", "Float", "int8", "LiteRT agrees", "On the CPU", "Vela's estimate")
    for model, data in (("tiny_kws_float", "kws"), ("tiny_resnet8_float", "cifar10")):
        files = (CORPUS / "data" / data / file for file in ("calibration.npy", "evaluation.npz"))
        written(model, npu.open(CORPUS / "models" / f"{model}.onnx", "ethos-u55-128", *files))
    written("example:motor-fault", npu.open("example:motor-fault", "ethos-u55-128"))
