"""The networks whose timings are published, rebuilt as shapes from their descriptions."""

from math import prod

from npu_workbench.analysis.cost.latency import Work
from npu_workbench.placement.verdicts import Placement


class Sketch:
    """Follows one tensor, and notes the work of each layer. Sizes are channels, height, width."""

    def __init__(self, channels, height=1, width=1):
        self.shape, self.works = (channels, height, width), []

    def conv(self, channels, kernel=1, stride=1, groups=1, is_padded=True):
        """A series, which is one value wide, has kernels of that width."""
        taps = kernel ** (1 if self.shape[2] == 1 else 2) * self.shape[0] // groups
        plane = self._plane(1 if is_padded else kernel, stride)
        return self.layer(
            channels, *plane, macs=channels * prod(plane) * taps, weights=channels * taps
        )

    def depthwise(self, stride=1):
        return self.conv(self.shape[0], 3, stride, groups=self.shape[0])

    def pool(self, kernel, stride, is_padded=False):
        return self.layer(self.shape[0], *self._plane(1 if is_padded else kernel, stride))

    def average(self):
        return self.layer(self.shape[0], 1, 1)

    def dense(self, *widths):
        for width in widths:
            weights = width * prod(self.shape)
            self.layer(width, 1, 1, macs=weights, weights=weights, is_dense=True)
        return self

    def add(self):
        return self.layer(*self.shape)

    def concat(self, more_channels):
        return self.layer(self.shape[0] + more_channels, *self.shape[1:])

    def upsample(self):
        return self.layer(self.shape[0], 2 * self.shape[1], 2 * self.shape[2])

    def at(self, shape):
        """Go on from an earlier tensor."""
        self.shape = shape
        return self

    def layer(self, *shape, **work):
        self.works.append(Work(placement=Placement.ACCELERATOR, outputs=prod(shape), **work))
        return self.at(shape)

    def _plane(self, reach, stride):
        return [max(size - reach, 0) // stride + 1 for size in self.shape[1:]]


# TI's model zoo for microcontrollers (tinyml-tensorlab), and its users' networks.


def cls_1k(channels, length, classes):
    net = Sketch(channels, length).conv(8, 5).conv(8, 5).pool(3, 2, is_padded=True)
    return net.conv(16, 3).average().dense(classes)


def regr_10k():
    return Sketch(10, 128).conv(8, 3, 2).conv(16, 3, 2).conv(32, 3, 2).average().dense(64, 1)


def cls_13k():
    net = Sketch(1, 128).conv(8, 5, 2).conv(16, 3, 2).conv(16, 3).conv(32, 3, 2).conv(32, 3)
    return net.conv(64, 3, 2).average().dense(3)


def digits(*widths):
    net = Sketch(1, 32, 32)
    for width in widths:
        net.conv(width, 3).pool(2, 2)
    return net.dense(64, 10)


def lenet():
    net = Sketch(1, 28, 28)
    for width in (8, 16):
        net.conv(width, 3, is_padded=False).pool(2, 2)
    return net.dense(120, 84, 10)


def sine(width):
    return Sketch(1).dense(width, width, 1)


def sine_as_convolutions():
    return Sketch(1, 10).conv(64).conv(64).conv(1)


def long_filter(channels, stride):
    return Sketch(1, 256).conv(channels, 64, stride)


def totals_only(macs):
    return Sketch(1).layer(1, 1, 1, macs=macs)


# Vision networks, after their papers. Softmax and the decoding of boxes are left out.


def resnet18():
    net = Sketch(3, 224, 224).conv(64, 7, 2).pool(3, 2, is_padded=True)
    for channels in (64, 64, 128, 128, 256, 256, 512, 512):
        source = net.shape
        stride = channels // source[0]
        net.conv(channels, 3, stride).conv(channels, 3)
        if stride > 1:
            net.at(source).conv(channels, 1, stride)
        net.add()
    return net.average().dense(1000)


def mobilenet_v1():
    net = Sketch(3, 224, 224).conv(32, 3, 2).depthwise().conv(64)
    for channels, repeats in ((128, 2), (256, 2), (512, 6), (1024, 2)):
        for index in range(repeats):
            net.depthwise(1 if index else 2).conv(channels)
    return net.average().dense(1001)


def resnet50():
    net = Sketch(3, 224, 224).conv(64, 7, 2).pool(3, 2, is_padded=True)
    for channels, repeats in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for index in range(repeats):
            source, stride = net.shape, 1 if index or channels == 64 else 2
            net.conv(channels, 1, stride).conv(channels, 3).conv(4 * channels)
            if not index:
                net.at(source).conv(4 * channels, 1, stride)
            net.add()
    return net.average().dense(1000)


def squeezenet():
    net = Sketch(3, 227, 227).conv(64, 3, 2, is_padded=False)
    for stage in ((16, 16), (32, 32), (48, 48, 64, 64)):
        net.pool(3, 2)
        for width in stage:
            squeezed = net.conv(width).shape
            net.conv(4 * width).at(squeezed).conv(4 * width, 3).concat(4 * width)
    return net.conv(1000).average()


def mobilenet_v2():
    return _inverted_residuals(224).conv(1280).average().dense(1000)


def _inverted_residuals(size):
    net = Sketch(3, size, size).conv(32, 3, 2).depthwise().conv(16)
    stages = ((24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))
    for channels, repeats, stride in stages:
        net.conv(6 * net.shape[0]).depthwise(stride).conv(channels)
        for _ in range(repeats - 1):
            net.conv(6 * channels).depthwise().conv(channels).add()
    return net


def ssd_mobilenet_v2():
    net = _inverted_residuals(300)
    features = [(576, 19, 19), net.conv(1280).shape]
    features += [net.conv(width // 2).conv(width, 3, 2).shape for width in (512, 256, 256, 128)]
    for feature, anchors in zip(features, (3, 6, 6, 6, 6, 6), strict=True):
        net.at(feature).conv(4 * anchors, 3).at(feature).conv(91 * anchors, 3)
    return net


def yolox_lite(size, base):
    """TI's variant has two convolutions for the Focus layer, and 3×3 pools for the large ones."""
    net = Sketch(3, size, size).conv(12, 3, 2).conv(base, 3)
    _partial_stage(net.conv(2 * base, 3, 2), 2 * base, shortcuts=1)
    _partial_stage(net.conv(4 * base, 3, 2), 4 * base, shortcuts=3)
    _partial_stage(net.conv(8 * base, 3, 2), 8 * base, shortcuts=3)
    net.conv(16 * base, 3, 2).conv(8 * base)
    for _ in range(2 + 4 + 6):
        net.pool(3, 1, is_padded=True)
    _partial_stage(net.concat(24 * base).conv(16 * base), 16 * base)
    for channels in (8 * base, 4 * base):
        _partial_stage(net.conv(channels).upsample().concat(channels), channels)
    features = [net.shape]
    for channels in (4 * base, 8 * base):
        _partial_stage(net.conv(channels, 3, 2).concat(channels), 2 * channels)
        features.append(net.shape)
    for feature in features:
        stem = net.at(feature).conv(4 * base).shape
        net.conv(4 * base, 3).conv(4 * base, 3).conv(80)
        net.at(stem).conv(4 * base, 3).conv(4 * base, 3).conv(4).at(stem).conv(1).concat(84)
    return net


def _partial_stage(net, channels, shortcuts=0):
    source, half = net.shape, channels // 2
    net.conv(half).at(source).conv(half)
    for _ in range(shortcuts or 1):
        net.conv(half).conv(half, 3)
        if shortcuts:
            net.add()
    net.concat(half).conv(channels)


def small_layers(count):
    """Layers that take no time beside their set-up."""
    net = Sketch(1)
    for _ in range(count):
        net.add()
    return net
