"""Take the manual's screenshots again: python docs/images/take.py [VIEW ...]"""

import subprocess
import sys
from pathlib import Path

from PIL import Image

VIEWS = {
    "model": ("example:segmenter", "light"),
    "quantize": ("example:segmenter", "light"),
    "compile": ("example:motor-fault", "light"),
    "monitor": ("example:sine", "dark"),
    "review": ("example:segmenter", "light"),
}


def take(view: str) -> None:
    source, theme = VIEWS[view]
    path = Path(__file__).with_name(f"{view}.png")
    options = ["--view", view, "--theme", theme, "-o", str(path)]
    subprocess.run(
        [sys.executable, "-m", "npu_workbench", "screenshot", source, *options], check=True
    )
    with Image.open(path) as picture:  # A palette keeps the repository small.
        reduced = picture.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=2)
    reduced.save(path, optimize=True)


if __name__ == "__main__":
    for view in sys.argv[1:] or VIEWS:
        take(view)
