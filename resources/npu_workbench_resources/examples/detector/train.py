"""Train the detector on synthetic photos of fruit on a belt, and write it beside this file.

Its head has YOLOv8's form: a distribution over the distance to each side of a box, and a decode
tail that puts pixels and scores in one output.
"""

import json
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from torch import Tensor, nn

from npu_workbench_resources.examples.learning import export, fit, start

Bytes = NDArray[np.uint8]
Fruit = tuple[int, float, float, float, float]
"""Its class, and its left, top, right and bottom."""

SIDE, PHOTO, FILL = 96, (192, 144), 114
STRIDES, BINS = (8, 16), 16
CLASSES = ("apple", "lemon", "lime")
COLOURS = np.array([(205, 55, 45), (235, 200, 50), (120, 180, 55)])
STEPS, BATCH = 1500, 12


def scene(random: np.random.Generator) -> tuple[Image.Image, list[Fruit]]:
    y, x = np.mgrid[: PHOTO[1], : PHOTO[0]]
    slats = 1 - 0.25 * ((x + random.integers(32)) % 32 < 4)
    pixels = slats[..., None] * random.normal((70, 78, 92), 6)
    fruit: list[Fruit] = []
    placed: list[tuple[complex, float]] = []
    for kind in random.integers(len(CLASSES), size=random.integers(3, 8)).tolist():
        centre = complex(*random.uniform(14, np.subtract(PHOTO, 14)))
        radius = random.uniform(11, 30)
        if any(abs(centre - other) < 0.8 * (radius + reach) for other, reach in placed):
            continue
        offset = (x + 1j * y - centre) / radius
        turned = offset * np.exp(1j * random.uniform(0, np.pi))
        inside = np.hypot(turned.real, turned.imag * (1.35 if CLASSES[kind] == "lemon" else 1)) < 1
        shade = 1.08 - 0.25 * abs(offset + 0.35 + 0.35j) ** 2
        pixels[inside] = shade[inside, None] * (COLOURS[kind] + random.normal(0, 8, 3))
        placed.append((centre, radius))
        fruit.append(
            (kind, x[inside].min(), y[inside].min(), x[inside].max() + 1, y[inside].max() + 1)
        )
    lit = pixels * random.uniform(0.75, 1.1)
    return Image.fromarray(lit.clip(0, 255).astype(np.uint8)), fruit


def cells() -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The centre of each, in its own strides, and that stride."""
    rows = [
        (column + 0.5, row + 0.5, stride)
        for stride in STRIDES
        for row, column in np.ndindex(SIDE // stride, SIDE // stride)
    ]
    table = np.array(rows, np.float32).T
    return table[:2], table[2:]


def lesson(random: np.random.Generator) -> tuple[Bytes, NDArray[np.float32], NDArray[np.float32]]:
    """A letterboxed photo, and each cell's scores and distances. Cells near a centre answer."""
    photo, fruit = scene(random)
    scale = SIDE / PHOTO[0]
    top = round((SIDE - scale * PHOTO[1]) / 2)
    canvas = Image.new("RGB", (SIDE, SIDE), (FILL,) * 3)
    canvas.paste(photo.resize((SIDE, SIDE - 2 * top), Image.Resampling.BILINEAR), (0, top))
    centres, strides = cells()
    scores, distances = (np.zeros((rows, strides.size), np.float32) for rows in (len(CLASSES), 4))
    for kind, *corners in fruit:
        box = (scale * np.array(corners) + (0, top, 0, top))[:, None] / strides
        sides = np.vstack([centres - box[:2], box[2:] - centres])
        is_own_level = strides[0] == STRIDES[int(corners[2] - corners[0] > 48)]
        answers = is_own_level & (abs(sides[:2] - sides[2:]).max(axis=0) < 1.5) & (sides > 0).all(0)
        scores[kind, answers], distances[:, answers] = 1, sides[:, answers]
    return np.asarray(canvas).transpose(2, 0, 1), scores, distances


def blocks(*layers: tuple[int, int, int]) -> nn.Sequential:
    """Each is a 3×3 convolution: its channels in and out, and its stride."""
    convolutions = (nn.Conv2d(before, after, 3, stride, 1) for before, after, stride in layers)
    named = {
        f"{name}{at}": module
        for at, conv in enumerate(convolutions, 1)
        for name, module in (("conv", conv), ("relu", nn.ReLU()))
    }
    return nn.Sequential(OrderedDict(named))


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = blocks((3, 12, 2), (12, 16, 2), (16, 24, 2), (24, 24, 1), (24, 24, 1))
        self.coarse = blocks((24, 24, 2), (24, 24, 1))
        self.boxes8, self.boxes16 = (nn.Conv2d(24, 4 * BINS, 1) for _ in STRIDES)
        self.classes8, self.classes16 = (nn.Conv2d(24, len(CLASSES), 1) for _ in STRIDES)

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        fine = self.fine(image)
        coarse = self.coarse(fine)
        return self.boxes8(fine), self.boxes16(coarse), self.classes8(fine), self.classes16(coarse)


def train(random: np.random.Generator) -> Detector:
    network = Detector()
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d) and layer.kernel_size == (3, 3):
            nn.init.kaiming_normal_(layer.weight)
    lessons = zip(*(lesson(random) for _ in range(1500)), strict=True)
    photos, scores, distances = (torch.from_numpy(np.stack(each)) for each in lessons)

    def next_loss() -> Tensor:
        chosen = torch.randint(len(photos), (BATCH,))
        maps = [each.flatten(2) for each in network(photos[chosen] / 255)]
        bins, logits = torch.cat(maps[:2], 2), torch.cat(maps[2:], 2)
        answers = scores[chosen].any(dim=1)
        shares = bins.transpose(1, 2)[answers].reshape(-1, BINS).log_softmax(1)
        wanted = distances[chosen].transpose(1, 2)[answers].reshape(-1, 1)
        nearness = (1 - abs(wanted - torch.arange(BINS))).clamp(min=0)
        miss = abs(shares.exp() @ torch.arange(float(BINS)) - wanted[:, 0]).mean()
        of_classes = nn.functional.binary_cross_entropy_with_logits(logits, scores[chosen])
        return 30 * of_classes - (nearness * shares).sum(1).mean() + 4 * miss

    fit(network, next_loss, STEPS, rate=0.006)
    return network


def add_decode_tail(path: Path) -> None:
    model = onnx.load(path)
    graph, heads = model.graph, [port.name for port in model.graph.output]

    def node(op: str, name: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else f"{name}_constant" for each in inputs]
        stored = (np.asarray(each) for each in inputs if not isinstance(each, str))
        graph.initializer.extend(
            numpy_helper.from_array(each, f"{name}_constant") for each in stored
        )
        graph.node.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    rows = [node("Reshape", f"{head}_cells", head, [0, 0, -1]) for head in heads]
    scores = node("Sigmoid", "scores", node("Concat", "logits", *rows[2:], axis=2))
    bins = node("Reshape", "bins", node("Concat", "sides", *rows[:2], axis=2), [1, 4, BINS, -1])
    shares = node("Softmax", "shares", node("Transpose", "bins_last", bins, perm=(0, 1, 3, 2)))
    reach = node("MatMul", "reach", shares, np.arange(BINS, dtype=np.float32))
    before, after = (
        node("Gather", n, reach, at, axis=1) for n, at in (("before", [0, 1]), ("after", [2, 3]))
    )
    centres, strides = cells()
    shift = node("Mul", "shift", node("Sub", "difference", after, before), np.float32(0.5))
    parts = node("Add", "centres", shift, centres), node("Add", "sizes", before, after)
    boxes = node("Mul", "boxes", node("Concat", "in_cells", *parts, axis=1), strides)
    del graph.output[:]
    name = node("Concat", "detections", boxes, scores, axis=1)
    graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
    onnx.save(onnx.shape_inference.infer_shapes(model, strict_mode=True), path)


def write_photos(folder: Path, count: int, random: np.random.Generator) -> dict[str, list[Any]]:
    """Gives their labels, as COCO JSON has them."""
    folder.mkdir(exist_ok=True)
    images, boxes = [], list[dict[str, Any]]()
    for number in range(1, count + 1):
        photo, fruit = scene(random)
        photo.save(file := folder / f"{folder.name[0]}{number:02}.jpg", quality=88)
        images.append({"id": number, "file_name": file.name, "width": PHOTO[0], "height": PHOTO[1]})
        for kind, left, top, right, bottom in np.array(fruit, int).tolist():
            width, height = right - left, bottom - top
            box = {"id": len(boxes) + 1, "image_id": number, "category_id": kind + 1, "iscrowd": 0}
            boxes.append(box | {"bbox": [left, top, width, height], "area": width * height})
    categories = [{"id": number, "name": name} for number, name in enumerate(CLASSES, 1)]
    return {"images": images, "annotations": boxes, "categories": categories}


def write_example(folder: Path) -> None:
    start(seed=0)
    random = np.random.default_rng(seed=0)
    heads = [f"{kind}{stride}_out" for kind in ("boxes", "classes") for stride in STRIDES]
    export(train(random), folder / "detector.onnx", "image", (1, 3, SIDE, SIDE), heads)
    add_decode_tail(folder / "detector.onnx")
    write_photos(folder / "calibration", 16, random)
    labels = write_photos(folder / "evaluation", 24, random)
    (folder / "evaluation.json").write_text(json.dumps(labels) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write_example(Path(__file__).parent)
