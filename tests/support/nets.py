"""Small ONNX models for tests, written a node a line."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from npu_workbench.base.runtime import OnnxSession
from npu_workbench.model.onnx.reader import read_graph


class Net:
    """`add` reads the latest tensor; `node` takes all inputs. Arrays become initializers."""

    def __init__(self, shape, opset=17, dtype="float32", seed=0):
        self.opset, self.dtype = opset, np.dtype(dtype)
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants, self.inputs = [], [], []
        self.last = self.input("x", shape)

    def input(self, name, shape, dtype=None):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype or self.dtype))
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def weights(self, *shape):
        fan_in = np.prod(shape[1:]) if len(shape) > 1 else 1
        return (self.random.normal(size=shape) / np.sqrt(fan_in)).astype(self.dtype)

    def node(self, op, *inputs, name=None, outputs=1, **attributes):
        """Node `conv0` writes `conv0_out`. Returns that name, or a list for several outputs."""
        name = name or f"{op.lower()}{len(self.nodes)}"
        results = [f"{name}_out{index or ''}" for index in range(outputs)]
        sources = [each if isinstance(each, str) else self._store(each) for each in inputs]
        self.nodes.append(helper.make_node(op, sources, results, name, **attributes))
        self.last = results[0]
        return results if outputs > 1 else self.last

    def add(self, op, *rest, **attributes):
        return self.node(op, self.last, *rest, **attributes)

    def conv(self, channels, kernel=3, group=1, **attributes):
        shape = self.shape()
        kernel = (kernel,) * (len(shape) - 2) if isinstance(kernel, int) else kernel
        weights = self.weights(channels, shape[1] // group, *kernel)
        return self.add("Conv", weights, self.weights(channels), group=group, **attributes)

    def dense(self, width, **attributes):
        weights = self.weights(width, self.shape()[-1])
        return self.add("Gemm", weights, self.weights(width), transB=1, **attributes)

    def shape(self, tensor=None):
        return self.graph(tensor or self.last).outputs[0].shape

    def model(self, *outputs):
        ports = [onnx.ValueInfoProto(name=name) for name in outputs or [self.last]]
        graph = helper.make_graph(self.nodes, "test", self.inputs, ports, self.constants)
        domains = {node.domain for node in self.nodes} - {""}
        opsets = [
            helper.make_opsetid("", self.opset),
            *(helper.make_opsetid(d, 1) for d in domains),
        ]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def graph(self, *outputs):
        return read_graph(self.model(*outputs), {}).graph

    def save(self, folder, *outputs, name="model.onnx"):
        onnx.save(self.model(*outputs), folder / name)
        return folder / name

    def rows(self, count=8):
        """Random samples for the input x, as a data file holds them."""
        return self.random.normal(size=(count, *self.shape("x")[1:])).astype(self.dtype)

    def in_onnxruntime(self, *outputs):
        """The model as written, untouched by the workbench."""
        return OnnxSession(self.model(*outputs).SerializeToString())

    def _store(self, value):
        array = np.asarray(value)
        if array.dtype == np.float64:
            array = array.astype(self.dtype)
        self.constants.append(numpy_helper.from_array(array, f"k{len(self.constants)}"))
        return self.constants[-1].name


def linear(shape, weights):
    """A model that flattens its input and multiplies it, into the output `y_out`."""
    net = Net(shape)
    net.add("Flatten")
    net.add("MatMul", np.asarray(weights, np.float32), name="y")
    return net
