"""Draw each example's picture for the welcome page, from its own data.

The pictures have no background, and colours that show in both themes.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import ArrayLike
from PIL import Image, ImageColor, ImageDraw

HERE = Path(__file__).parent
WIDTH, HEIGHT = 256, 56
"""In the window's pixels. The files have twice as many."""
FINE = 8
"""Drawing at this multiple and then shrinking smooths the edges."""
BLUE, ORANGE, GREEN, GREY = "#2B93CE", "#E69F00", "#009E73", "#8B939E"
CLASS_COLOURS = (GREY + "40", "#D55E00", "#E8C51C", GREEN)


@contextmanager
def canvas(example: str) -> Iterator[Image.Image]:
    image = Image.new("RGBA", (WIDTH * FINE, HEIGHT * FINE))
    yield image
    image.reduce(FINE // 2).save(HERE / example / "picture.png", optimize=True)


def line(image: Image.Image, x: ArrayLike, y: ArrayLike, colour: str, width: float) -> None:
    points = (FINE * np.column_stack([x, y])).ravel().tolist()
    ImageDraw.Draw(image).line(points, colour, round(width * FINE), joint="curve")


def draw_sine(example: str, units: int) -> None:
    """A ramp, a network with some of its units, and a sine."""
    middle, phase = HEIGHT / 2, np.linspace(0, 1, 100)
    hidden = middle + (np.arange(units) - (units - 1) / 2) * min(12, 48 / (units - 1))
    end = np.array([middle])
    columns = zip((84, 112, 144, 172), (end, hidden, hidden, end), strict=True)
    layers = [[(x, y) for y in heights] for x, heights in columns]
    with canvas(example) as image:
        line(image, [4, 66, 66], [middle + 18, middle - 18, middle + 18], ORANGE, 2)
        line(image, 188 + 64 * phase, middle - 18 * np.sin(2 * np.pi * phase), BLUE, 2)
        for before, after in pairwise(layers):
            for (x0, y0), (x1, y1) in product(before, after):
                line(image, [x0, x1], [y0, y1], GREY + "A0", 0.5)
        for x, y in (unit for layer in layers for unit in layer):
            ImageDraw.Draw(image).circle((x * FINE, y * FINE), 2.6 * FINE, GREEN)


def draw_motor_fault() -> None:
    """Three axes, as a healthy motor's bearing fails."""
    files = (HERE / f"motor-fault/evaluation/{c}/vibration.csv" for c in ("healthy", "bearing"))
    healthy, bearing = (np.loadtxt(file, delimiter=",", skiprows=1) for file in files)
    worst = max(np.split(bearing, len(bearing) // 128), key=np.var)
    signal = np.vstack([healthy[:96], worst])
    with canvas("motor-fault") as image:
        for axis, height, colour in zip(signal.T, (13, 32, 48), (BLUE, ORANGE, GREEN), strict=True):
            line(image, np.linspace(2, WIDTH - 2, len(axis)), height - 8 * axis, colour, 1.1)


def draw_tone_detector() -> None:
    """A buzzer's spectrogram."""
    audio, _ = soundfile.read(HERE / "tone-detector/evaluation/buzzer/sound.flac")
    frames = np.lib.stride_tricks.sliding_window_view(audio, 160)[::88] * np.hanning(160)
    spectra = abs(np.fft.rfft(frames)).T[::-1]
    strength = (1 + np.log10(spectra / spectra.max(axis=0)) / 1.1).clip(0, 1)
    with canvas("tone-detector") as image:
        image.paste(BLUE, (0, 0, *image.size))
        opacity = Image.fromarray((24 + 33 * np.rint(7 * strength)).astype(np.uint8))
        image.putalpha(opacity.resize(image.size, Image.Resampling.NEAREST))


def draw_segmenter() -> None:
    """Two scenes, each beside its classes."""
    data, side = np.load(HERE / "segmenter/evaluation.npz"), HEIGHT * FINE
    palette = np.array([ImageColor.getcolor(each, "RGBA") for each in CLASS_COLOURS], np.uint8)
    masks = data["targets"].argmax(axis=1)
    varied = [at for at, mask in enumerate(masks) if len(np.unique(mask)) == len(palette)]
    with canvas("segmenter") as image:
        for at, left in zip(varied, (0, WIDTH - 2 * HEIGHT - 4), strict=False):
            for place, pixels in enumerate(
                (data["image"][at].transpose(1, 2, 0), palette[masks[at]])
            ):
                tile = Image.fromarray(pixels).resize((side, side), Image.Resampling.BILINEAR)
                image.paste(tile, ((left + place * (HEIGHT + 4)) * FINE, 0))


def draw_detector() -> None:
    """Three photos with their boxes."""
    labels = json.loads((HERE / "detector/evaluation.json").read_bytes())
    scale = HEIGHT * FINE / labels["images"][0]["height"]
    with canvas("detector") as image:
        for entry, left in zip(labels["images"], (0, 90.5, 181), strict=False):
            with Image.open(HERE / "detector/evaluation" / entry["file_name"]) as photo:
                tile = photo.resize((round(scale * photo.width), HEIGHT * FINE))
            for box in (b["bbox"] for b in labels["annotations"] if b["image_id"] == entry["id"]):
                corners = scale * np.add(box, (0, 0, *box[:2]))
                ImageDraw.Draw(tile).rectangle(corners.tolist(), outline="white", width=FINE)
            image.paste(tile, (round(left * FINE), 0))


if __name__ == "__main__":
    for name, shown in (("sine-16", 3), ("sine", 5), ("sine-128", 8)):
        draw_sine(name, shown)
    draw_motor_fault()
    draw_tone_detector()
    draw_segmenter()
    draw_detector()
