"""Take the manual's screenshots again: python docs/images/take.py [NAME ...]"""

import subprocess
import sys
from pathlib import Path

from PIL import Image

PICTURES = {
    "model": ("example:detector", "model", "light"),
    "quantize": ("example:detector", "quantize", "light"),
    "compile": ("example:motor-fault", "compile", "light"),
    "monitor": ("example:tone-detector", "monitor", "dark"),
    "sensor": ("example:motor-fault", "monitor", "dark"),
    "review": ("example:motor-fault", "review", "light"),
}


def take(name: str) -> None:
    source, view, theme = PICTURES[name]
    path = Path(__file__).with_name(f"{name}.png")
    options = ["--view", view, "--theme", theme, "-o", str(path)]
    subprocess.run(
        [sys.executable, "-m", "npu_workbench", "screenshot", source, *options], check=True
    )
    with Image.open(path) as picture:  # A palette keeps the repository small.
        reduced = picture.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=2)
    reduced.save(path, optimize=True)


if __name__ == "__main__":
    for each in sys.argv[1:] or PICTURES:
        take(each)
