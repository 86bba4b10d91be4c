"""Small TFLite models for tests, written an operator a line, and LiteRT to run them."""

from dataclasses import replace

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from npu_workbench.model.tflite.file import encode_tflite
from npu_workbench.model.tflite.records import Operator, Scales, TfliteModel, TfliteTensor

UNIT_STRIDES = {"stride_h": 1, "stride_w": 1}


def interpreter_of(content):
    kernels = OpResolverType.BUILTIN_REF
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    return interpreter


def in_litert(interpreter, *inputs):
    """The outputs by name, from the reference kernels."""
    interpreter.reset_all_variables()
    for port, values in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(
            port["index"], np.reshape(values, port["shape"]).astype(port["dtype"])
        )
    interpreter.invoke()
    return {p["name"]: interpreter.get_tensor(p["index"]) for p in interpreter.get_output_details()}


def grid(scale, zero_point=0, axis=0):
    scale = np.atleast_1d(np.float32(scale))
    return Scales(scale, np.full(scale.shape, zero_point), axis)


class Lite:
    """`add` reads the latest tensor, and `op` takes all inputs. Lists become int32 constants."""

    def __init__(self, shape, dtype="float32", scales=None, open_axes=()):
        self.random = np.random.default_rng(0)
        self.tensors = {"x": TfliteTensor("x", dtype, shape, scales, open_axes=open_axes)}
        self.operators, self.last = [], "x"

    def weights(self, *shape):
        return np.float32(self.random.normal(size=shape) / np.sqrt(np.prod(shape[1:])))

    def constant(self, value, scales=None):
        data = value if isinstance(value, np.ndarray | np.generic) else np.int32(value)
        name = f"k{len(self.tensors)}"
        self.tensors[name] = TfliteTensor(name, data.dtype.name, data.shape, scales, np.array(data))
        return name

    def state(self, *shape):
        name = f"state{len(self.tensors)}"
        self.tensors[name] = TfliteTensor(name, "float32", shape, is_variable=True)
        return name

    def op(self, kind, *inputs, table="", count=1, dtype=None, scales=None, **options):
        """Operator 0 writes `t0`, with the type and scale of the latest tensor unless told."""
        like, index = self.tensors[self.last], len(self.operators)
        outputs = tuple(f"t{index}" + "'" * number for number in range(count))
        for name in outputs:
            kept = like.scales if dtype is None else None
            self.tensors[name] = TfliteTensor(name, dtype or like.dtype, (), scales or kept)
        names = tuple(each if isinstance(each, str) else self.constant(each) for each in inputs)
        custom = None if kind.isupper() else b""
        table = table and f"{table}Options"
        version = 2 if kind == "BROADCAST_TO" else 1
        operator = Operator(kind, names, outputs, (index,), table, options, version, custom)
        self.operators.append(operator)
        self.last = outputs[0]
        return outputs if count > 1 else self.last

    def add(self, kind, *rest, **options):
        return self.op(kind, self.last, *rest, **options)

    def conv(self, source, channels, kernel=(3, 3), **options):
        weights = self.weights(channels, *kernel, source), self.weights(channels)
        return self.add("CONV_2D", *weights, table="Conv2D", **UNIT_STRIDES | options)

    def model(self, *outputs):
        return TfliteModel(self.tensors, tuple(self.operators), ("x",), outputs or (self.last,))

    def content(self, *outputs):
        """With the shapes that LiteRT works out, as a converter's file has them."""
        model = self.model(*outputs)
        if any(operator.is_custom for operator in self.operators):
            return encode_tflite(model)
        details = interpreter_of(encode_tflite(model)).get_tensor_details()
        shapes = {each["name"]: tuple(each["shape"].tolist()) for each in details}
        sized = {n: replace(t, shape=shapes.get(n, t.shape)) for n, t in self.tensors.items()}
        return encode_tflite(replace(model, tensors=sized))

    def save(self, folder, *outputs, name="model.tflite"):
        (folder / name).write_bytes(self.content(*outputs))
        return folder / name
