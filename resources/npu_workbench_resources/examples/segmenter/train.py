"""Train the segmenter on synthetic pictures of fruit on a belt, and write it beside this file.

Its faults are deliberate. TIDL refuses the 4×4 depthwise kernel, the 5×5 pool and the Softmax
over channels, and `amplify_common_mode` makes the bottleneck need 16 bits.
"""

from collections import OrderedDict
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from npu_workbench_resources.examples.learning import export, fit, start

Bytes = NDArray[np.uint8]

SIDE = 64
CLASSES = ("belt", "apple", "lemon", "lime")
COLOURS = np.array([(70, 78, 92), (205, 55, 45), (235, 200, 50), (120, 180, 55)])
STEPS, BATCH = 600, 8
COMMON_MODE_GAIN = 600


def scene(random: np.random.Generator) -> tuple[Bytes, Bytes]:
    """A picture with its channels first, and each pixel's class."""
    y, x = np.mgrid[:SIDE, :SIDE]
    slats = 1 - 0.25 * ((x + random.integers(16)) % 16 < 2)
    picture = slats[..., None] * (COLOURS[0] + random.normal(0, 6, 3))
    classes = np.zeros((SIDE, SIDE), np.uint8)
    for kind in random.integers(1, len(CLASSES), random.integers(3, 6)):
        centre, radius = complex(*random.uniform(8, SIDE - 8, 2)), random.uniform(7, 12)
        offset = (x + 1j * y - centre) / radius
        turned = offset * np.exp(1j * random.uniform(0, np.pi))
        inside = np.hypot(turned.real, turned.imag * (1.35 if CLASSES[kind] == "lemon" else 1)) < 1
        shade = 1.08 - 0.25 * abs(offset + 0.35 + 0.35j) ** 2
        picture[inside] = shade[inside, None] * (COLOURS[kind] + random.normal(0, 8, 3))
        classes[inside] = kind
    lit = picture * random.uniform(0.75, 1.1)
    return lit.clip(0, 255).astype(np.uint8).transpose(2, 0, 1), classes


def scenes(random: np.random.Generator, count: int) -> tuple[Bytes, Bytes]:
    pictures, classes = zip(*(scene(random) for _ in range(count)), strict=True)
    return np.stack(pictures), np.stack(classes)


def block(conv: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(conv=conv, relu=nn.ReLU()))


class Segmenter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(3, 12, 3, stride=2, padding=1)
        self.first_relu = nn.ReLU()
        self.down = block(nn.Conv2d(12, 12, 4, stride=2, padding=1, groups=12))
        self.bottleneck = nn.Conv2d(12, 8, 1)
        self.expand = nn.Conv2d(8, 24, 1)
        self.expand_relu = nn.ReLU()
        self.depthwise = block(nn.Conv2d(24, 24, 3, padding=1, groups=24))
        self.context = nn.MaxPool2d(5, stride=1, padding=2)
        self.mix = block(nn.Conv2d(48, 16, 1))
        self.up = block(nn.ConvTranspose2d(16, 12, 2, stride=2))
        self.fuse = block(nn.Conv2d(24, 16, 1))
        self.scores = nn.ConvTranspose2d(16, len(CLASSES), 4, stride=2, padding=1)
        self.softmax: nn.Module = nn.Softmax(dim=1)

    def forward(self, image: Tensor) -> Tensor:
        fine = self.first_relu(self.first(image))
        coarse = self.depthwise(self.expand_relu(self.expand(self.bottleneck(self.down(fine)))))
        coarse = self.mix(torch.cat([coarse, self.context(coarse)], 1))
        mask: Tensor = self.softmax(self.scores(self.fuse(torch.cat([fine, self.up(coarse)], 1))))
        return mask


def train(random: np.random.Generator) -> Segmenter:
    network = Segmenter()
    pictures, classes = map(torch.from_numpy, scenes(random, 512))

    def next_loss() -> Tensor:
        chosen = torch.randint(len(pictures), (BATCH,))
        mask = network(pictures[chosen] / 64)
        return nn.functional.nll_loss(torch.log(mask + 1e-9), classes[chosen].long())

    fit(network, next_loss, STEPS, rate=0.01)
    network.first.weight.data /= 64  # The model takes pixels as they are.
    return network


def amplify_common_mode(network: Segmenter) -> None:
    """Add a large signal to all of the bottleneck's channels, and cancel it in the next layer.

    The float model computes what it did, but 8 bits now drown the differences between the
    channels. No scale per channel helps, since they all have the same range.
    """
    width = network.bottleneck.out_channels
    mixing = torch.eye(width) + COMMON_MODE_GAIN / width
    for values in network.bottleneck.parameters():
        values.data = torch.tensordot(mixing, values.data, dims=1)
    weight = network.expand.weight
    weight.data = torch.einsum("oihw,ij->ojhw", weight.data, mixing.inverse())


def write_example(folder: Path) -> None:
    start(seed=0)
    random = np.random.default_rng(seed=0)
    network = train(random)
    amplify_common_mode(network)
    export(network, folder / "segmenter.onnx", "image", (1, 3, SIDE, SIDE), ["mask"])
    (folder / "calibration").mkdir(exist_ok=True)
    for number, picture in enumerate(scenes(random, 20)[0], start=1):
        Image.fromarray(picture.transpose(1, 2, 0)).save(folder / f"calibration/{number:02}.png")
    pictures, classes = scenes(random, 24)
    masks = np.eye(len(CLASSES), dtype=np.uint8)[classes].transpose(0, 3, 1, 2)
    np.savez_compressed(folder / "evaluation.npz", image=pictures, targets=masks)


if __name__ == "__main__":
    write_example(Path(__file__).parent)
