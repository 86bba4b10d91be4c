"""Peak memory and time for one pass over ten times the samples, beside loading them whole."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from npu_workbench.data.readers.files import read_samples
from npu_workbench.model.graph import Tensor
from tests.benchmarks.measuring import cost_of, heading, row

PORTS = [Tensor("x", "float32", (1, 224, 224, 3))]


def write_sets(folder, count):
    pixels = np.random.default_rng(0).integers(0, 256, (count, 224, 224, 3), np.uint8)
    np.save(folder / "set.npy", pixels.astype(np.float32))
    np.savez(folder / "set.npz", x=pixels.astype(np.float32))
    (folder / "pictures").mkdir()
    for index, picture in enumerate(pixels):
        Image.fromarray(picture).save(folder / "pictures" / f"{index}.jpg")


def workbench(path):
    return sum(feed["x"].sum() for feed in read_samples(path, PORTS).feeds(PORTS))


def numpy_load(path):
    return sum(sample.sum() for sample in np.load(path))


def main():
    cases = {
        "JPEG files": (workbench, "pictures"),
        "`.npy`": (workbench, "set.npy"),
        "`.npz`": (workbench, "set.npz"),
        "Peer: `np.load` of the `.npy`": (numpy_load, "set.npy"),
    }
    with tempfile.TemporaryDirectory() as few, tempfile.TemporaryDirectory() as many:
        write_sets(Path(few), 50)
        write_sets(Path(many), 500)
        heading("Source", "50 samples", "500 samples", "Memory ratio", "Target")
        for title, (one_pass, name) in cases.items():
            costs = [cost_of(one_pass, Path(folder, name)) for folder in (few, many)]
            ratio = costs[1].peak / costs[0].peak
            row(title, *map(str, costs), f"{ratio:.2f}", "1.3" if one_pass is workbench else "")


if __name__ == "__main__":
    main()
