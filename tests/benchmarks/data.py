"""Peak memory and time for one pass over ten times the samples, beside loading them whole."""

import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from npu_workbench.data.files import read_samples
from npu_workbench.model.graph import Tensor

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
    return sum(row.sum() for row in np.load(path))


def measure(one_pass, path):
    start = time.process_time()
    one_pass(path)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, time.process_time() - start


def main():
    passes = [(workbench, name) for name in ("pictures", "set.npy", "set.npz")]
    # Each task gets a new process, since a peak is never forgotten.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for count in (50, 500):
            with tempfile.TemporaryDirectory() as folder:
                pool.apply(write_sets, (Path(folder), count))
                for one_pass, name in [*passes, (numpy_load, "set.npy")]:
                    peak, seconds = pool.apply(measure, (one_pass, Path(folder) / name))
                    print(
                        f"{count:4} {one_pass.__name__:11} {name:9}{peak:5.0f} MiB {seconds:.2f} s"
                    )


if __name__ == "__main__":
    main()
