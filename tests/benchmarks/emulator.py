"""The emulator's time for one sample, beside onnxruntime's on the float model.

Run as `python -m tests.benchmarks.emulator`, with NPU_WORKBENCH_CORPUS set.
"""

import os
from pathlib import Path
from timeit import repeat

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from npu_workbench.engines.emulator import Emulator
from npu_workbench.model.onnx.reader import read_graph
from npu_workbench.model.onnx.writer import to_onnx
from tests.benchmarks.measuring import heading, row
from tests.support.photos import photo_rows
from tests.support.projects import quantized
from tests.support.schemes import SCHEMES


def resnet_50(random):
    """The onnx wheel has the topology only. Its stand-in weights would give denormal values."""
    model = onnx.load(Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx")
    tensors = read_graph(model, {}).graph.tensors
    nodes = [node for node in model.graph.node if node.op_type != "ConstantOfShape"]
    fresh = {}
    for node in nodes:
        if node.op_type in ("Conv", "Gemm", "BatchNormalization"):
            for position, name in enumerate(node.input[1:]):
                shape = tensors[name].shape
                if len(shape) > 1:
                    fresh[name] = random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
                else:
                    is_gain_or_variance = position in (0, 3)
                    fresh[name] = is_gain_or_variance + random.uniform(-0.1, 0.1, shape)
    stored = [tensor for tensor in model.graph.initializer if tensor.name not in fresh]
    stored += [numpy_helper.from_array(fresh[name].astype(np.float32), name) for name in fresh]
    graph = helper.make_graph(nodes, "resnet", model.graph.input[:1], model.graph.output, stored)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=7)


def milliseconds(run, *arguments):
    return 1000 * min(repeat(lambda: run(*arguments), number=1, repeat=30))


def compare(name, model, rows, limit):
    graph = read_graph(model, {}).graph.pruned()
    feed = {graph.inputs[0].name: rows[:1]}
    # The peer has all its optimisations on.
    peer = onnxruntime.InferenceSession(to_onnx(graph).SerializeToString())
    in_float = milliseconds(peer.run, None, feed)
    del peer
    times = [
        milliseconds(Emulator(quantized(graph, SCHEMES[scheme], rows)), feed)
        for scheme in ("tidl shift", "tidl multiplier", "enpu", "cpu")
    ]
    ours, ratio = f"{min(times):.1f} to {max(times):.1f} ms", max(times) / in_float
    row(name, ours, f"{in_float:.2f} ms", f"{ratio:.1f}", str(limit))


if __name__ == "__main__":
    corpus, random = Path(os.environ["NPU_WORKBENCH_CORPUS"]), np.random.default_rng(0)
    photos = photo_rows(corpus, "calibration")[:4]
    heading("Model", "Emulator", "Peer: onnxruntime in float", "Worst ratio", "Target")
    compare(
        "MobileNet v1 0.25", onnx.load(corpus / "models" / "mobilenetv1_025.onnx"), photos, limit=6
    )
    compare("ResNet-50", resnet_50(random), photos.transpose(0, 3, 1, 2).copy(), limit=3)
