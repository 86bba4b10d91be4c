"""Pictures, fitted to the size, channels and layout of an input."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from npu_workbench.arrays import Array, shape_text, without_batch
from npu_workbench.data.preprocessing import (
    AUTO,
    CHANNELS_FIRST,
    CHANNELS_LAST,
    Normalization,
    Preprocessing,
)
from npu_workbench.data.rows import LazyRows, Reading, fingerprint_of
from npu_workbench.data.samples import Port, as_input
from npu_workbench.errors import InputError, file_access

MOST_PIXELS = 64_000_000
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "PPM")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_SIXTEEN_BITS_TO_EIGHT = 257


@dataclass(frozen=True)
class Canvas:
    height: int
    width: int
    channels: int
    layout: str

    @classmethod
    def of(cls, port: Port, layout: str) -> "Canvas":
        sizes = port.shape
        while len(sizes) > 3 and sizes[0] == 1:
            sizes = sizes[1:]
        if len(sizes) == 2 and sizes[0] > 1:
            return cls(*sizes, 1, CHANNELS_LAST)
        if len(sizes) == 3:
            first = cls(sizes[1], sizes[2], sizes[0], CHANNELS_FIRST)
            for canvas in (first, cls(sizes[0], sizes[1], sizes[2], CHANNELS_LAST)):
                if canvas.channels in _MODES and layout in (AUTO, canvas.layout):
                    return canvas
        raise InputError(
            f"Input '{port.name}' is {shape_text(port.shape)}, which is not one image of 1, 3 or 4 "
            f"channels{'' if layout == AUTO else f' with layout={layout}'}."
        )


def read_images(files: Sequence[Path], port: Port, steps: Preprocessing) -> Reading:
    canvas = Canvas.of(port, steps.layout)
    normalize = Normalization.of(steps, canvas.channels)
    for path in files:
        with _opened(path):
            pass  # Only the header is read, so that a bad file is named before any work starts.

    def decode(index: int) -> Array:
        picture = _fitted(_load(files[index], canvas.channels), canvas, steps)
        pixels = np.array(picture).reshape(canvas.height, canvas.width, canvas.channels)
        if steps.channel_order == "bgr":
            pixels[..., :3] = pixels[..., 2::-1].copy()
        values = normalize(pixels)
        if canvas.layout == CHANNELS_FIRST:
            values = values.transpose(2, 0, 1)
        return as_input(values, port, files[index].name).reshape(without_batch(port.shape))

    def original(index: int) -> Array:
        return np.asarray(_load(files[index], 3))

    colours = "grey" if canvas.channels == 1 else steps.channel_order.upper()
    method = (
        f"{steps.resize.capitalize()} to {canvas.width}×{canvas.height}, {colours}, "
        f"{canvas.layout.replace('_', ' ')}; 0 to 255, {normalize}"
    )
    rows = LazyRows(len(files), decode, fingerprint_of(files, steps, canvas, port.dtype))
    return Reading(rows, [1] * len(files), method, original)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    too_large = f"{path.name} has over {MOST_PIXELS // 10**6} million pixels, which is the limit."
    with file_access("read", path), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        try:
            with Image.open(file, formats=_FORMATS) as image:
                if image.width * image.height > MOST_PIXELS:
                    raise Image.DecompressionBombError
                yield image
        except Image.DecompressionBombError as error:
            raise InputError(too_large) from error
        except (OSError, SyntaxError, ValueError, MemoryError) as error:
            raise InputError(
                f"{path} is not a whole image: it is truncated, damaged or in another format."
            ) from error


def _load(path: Path, channels: int) -> Image.Image:
    with _opened(path) as stored:
        image = ImageOps.exif_transpose(stored)
    if image.mode == "F":
        raise InputError(f"{path.name} has floating-point pixels. Save such data as an .npy file.")
    if image.mode.startswith("I"):
        # Pillow's own conversion clips at 255 instead of scaling.
        levels = np.rint(np.asarray(image) / _SIXTEEN_BITS_TO_EIGHT).clip(0, 255)
        image = Image.fromarray(levels.astype(np.uint8))
    if image.mode == "P":
        image = image.convert("RGBA")
    return image.convert(_MODES[channels])


def _fitted(image: Image.Image, canvas: Canvas, steps: Preprocessing) -> Image.Image:
    resampling = Image.Resampling[steps.interpolation.upper()]
    size = (canvas.width, canvas.height)
    ratios = (image.width / canvas.width, image.height / canvas.height)
    if steps.resize == "crop":
        width, height = (side * min(ratios) * steps.crop_fraction for side in size)
        left, top = max(image.width - width, 0) / 2, max(image.height - height, 0) / 2
        return image.resize(size, resampling, (left, top, image.width - left, image.height - top))
    if steps.resize == "pad":
        width, height = (max(round(side / max(ratios)), 1) for side in image.size)
        padded = Image.new(image.mode, size)
        corner = ((canvas.width - width) // 2, (canvas.height - height) // 2)
        padded.paste(image.resize((width, height), resampling), corner)
        return padded
    return image.resize(size, resampling)
