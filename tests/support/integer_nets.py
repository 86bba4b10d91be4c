"""Models in TI's integer form, in each of the spellings that exporters produce."""

import numpy as np

from tests.support.nets import Net

INT8, UINT8, WIDE, RESIDUAL = (-128, 127), (0, 255), (-255, 255), (-512, 511)


class IntegerNet(Net):
    """Starts with the input normalisation. `spelling` is "mul", "div" or "merged"."""

    def __init__(self, shape, bits=8, spelling="mul", constant_rank=None):
        super().__init__(shape)
        self.bits, self.spelling = bits, spelling
        ones = (1,) * (constant_rank or len(shape))
        self.scaled(np.full(ones, 0.013), np.full(ones, 1301.0), np.full(ones, 5), INT8)

    def scaled(self, offset, scale, shift, clip):
        if offset is not None:
            self.add("Add", np.float32(offset))
        if self.spelling == "merged":
            self.add("Mul", np.ldexp(scale, -shift))
        else:
            self.add("Mul", np.float32(scale))
            divides = self.spelling == "div"
            self.add("Div" if divides else "Mul", np.ldexp(1.0, shift if divides else -shift))
        self.add("Floor")
        return self.clip(clip)

    def clip(self, bounds):
        return self.add("Clip", *map(float, bounds))

    def relu(self):
        self.add("Relu")
        return self.clip(UINT8)

    def whole(self, *shape):
        top = 2 ** (self.bits - 1) - 1
        weights = self.random.integers(-top, top + 1, shape)
        weights.flat[0] = top
        return weights.astype(np.float32)

    def rescale(self, fan_in, clip, offset=None, scale=None, shift=None, adds=True):
        """With constants per channel that keep the values spread over the range."""
        sizes = self.shape()
        shape = (1, sizes[1], *(1 for _ in sizes[2:])) if sizes[-1] == 1 or sizes[1] > 1 else None
        shape = shape or (1, sizes[-1])
        if scale is None:
            scale = 1 if self.bits >= 8 else self.random.integers(128, 256, shape)
        if shift is None:
            usual = int(np.log2(np.max(scale) * 2 ** (self.bits - 2) * np.sqrt(fan_in)))
            shift = usual + self.random.integers(0, 2, shape)
        if offset is None:
            offset = self.random.integers(-100, 100, shape)
        offset, scale, shift = (np.broadcast_to(each, shape) for each in (offset, scale, shift))
        return self.scaled(offset if adds else None, scale.astype(float), shift, clip)

    def integer_conv(self, channels, kernel=(3, 1), clip=UINT8, group=1, rescale=None, **more):
        weights = self.whole(channels, self.shape()[1] // group, *kernel)
        self.add("Conv", weights, group=group, **more)
        return self.rescale(weights[0].size, clip, **(rescale or {}))

    def integer_dense(self, width, clip=INT8, form="MatMul"):
        features = self.shape()[-1]
        if form == "MatMul":
            self.add("MatMul", self.whole(features, width))
        elif form == "transposed Gemm":
            self.add("Gemm", self.whole(width, features), transB=1)
        else:
            self.add("Gemm", self.whole(features, width), self.whole(1, width))
        return self.rescale(features, clip, adds=form != "Gemm")

    def average(self, kernel):
        area = kernel[0] * kernel[1]
        self.add("AveragePool", kernel_shape=kernel, strides=kernel)
        self.add("Mul", float(area))
        self.add("Round")
        return self.rescale(area, UINT8, offset=area, scale=1, shift=int(np.log2(area)))

    def global_average(self, clip=UINT8):
        area = int(np.prod(self.shape()[2:]))
        self.add("ReduceSum", np.array([2, 3]), keepdims=0)
        self.add("Round")
        return self.rescale(area, clip, offset=area // 2, scale=1, shift=max(int(np.log2(area)), 1))

    def residual(self, clip=RESIDUAL, conv_first=True):
        skip = self.last
        branch = self.integer_conv(self.shape()[1], (1, 1), clip)
        self.node("Add", *((branch, skip) if conv_first else (skip, branch)))
        return self.clip(UINT8)


def cnn1d(bits=8, spelling="mul"):
    """With merged multiplications, as PyTorch's dynamo exporter writes it."""
    net = IntegerNet((1, 1, 128, 1), bits, spelling)
    is_dynamo = spelling == "merged"
    for channels, height, group in [(8, 7, 1), (16, 5, 1), (16, 3, 16), (32, 1, 1)]:
        net.integer_conv(channels, (height, 1), UINT8 if is_dynamo else WIDE, group)
        if not is_dynamo:
            net.relu()
        if channels == 8:
            net.add("MaxPool", kernel_shape=(2, 1), strides=(2, 1))
    net.global_average()
    net.integer_dense(3, form="transposed Gemm" if is_dynamo else "Gemm")
    return net


def res1d():
    """As TI's wrapper writes a residual block: clipped to ±255, not as the compiler wants it."""
    net = IntegerNet((1, 1, 64, 1))
    net.integer_conv(16, (5, 1), WIDE)
    net.relu()
    skip = net.average((2, 1))
    net.integer_conv(16, (3, 1), WIDE, pads=(1, 0, 1, 0))
    net.relu()
    net.integer_conv(16, (1, 1), WIDE)
    net.add("Add", skip)
    net.relu()
    net.global_average(INT8)
    net.integer_dense(3, form="Gemm")
    return net
