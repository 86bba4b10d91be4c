"""Pictures, fitted to the size, channels and layout of an input."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from npu_workbench.base.arrays import Array, shape_text, without_batch
from npu_workbench.base.errors import InputError, file_access
from npu_workbench.data.pixels import expects_levels
from npu_workbench.data.preprocessing import (
    AUTO,
    CHANNELS_FIRST,
    CHANNELS_LAST,
    Normalization,
    Preprocessing,
    Profile,
)
from npu_workbench.data.rows import LazyRows, Reading, fingerprint_of
from npu_workbench.data.samples import Port, as_input

MOST_PIXELS = 64_000_000
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "PPM", "GIF")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_SIXTEEN_BITS_TO_EIGHT = 257
_SENSOR_BITS = (8, 10, 12, 14, 16)
_NEARLY_WHITE = 224


@dataclass(frozen=True)
class Raster:
    height: int
    width: int
    channels: int
    layout: str

    @classmethod
    def of(cls, port: Port, layout: str) -> "Raster":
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
    canvas = Raster.of(port, steps.layout)
    normalize = Normalization.of(steps, canvas.channels)
    bits, has_counts, notices = _depth_of(files, port, steps)

    def decode(index: int) -> Array:
        picture = _load(files[index], canvas.channels, None if has_counts else bits)
        pixels = np.atleast_3d(np.asarray(_fitted(picture, canvas, steps), np.float32)).round()
        if has_counts:
            pixels = pixels.repeat(canvas.channels, axis=2)
        elif steps.channel_order == "bgr":
            pixels[..., :3] = pixels[..., 2::-1].copy()
        values = normalize(pixels)
        if canvas.layout == CHANNELS_FIRST:
            values = values.transpose(2, 0, 1)
        return as_input(values, port, files[index].name).reshape(without_batch(port.shape))

    def original(index: int) -> Array:
        return np.asarray(_load(files[index], 3, None if has_counts else bits))

    colours = "grey" if canvas.channels == 1 else steps.channel_order.upper()
    method = (
        f"{steps.resize.capitalize()} to {canvas.width}×{canvas.height}, {colours}, "
        f"{canvas.layout.replace('_', ' ')}; {'counts' if has_counts else '0 to 255'}, {normalize}"
    )
    rows = LazyRows(len(files), decode, fingerprint_of(files, steps, canvas, port.dtype))
    profile = Profile(pixel_bits=bits, has_counts=has_counts)
    return Reading(rows, [1] * len(files), method, original, notices=notices, profile=profile)


def _depth_of(
    files: Sequence[Path], port: Port, steps: Preprocessing
) -> tuple[int, bool, tuple[str, ...]]:
    """How many bits the pictures use, whether they go in as counts, and what to say of that."""
    peaks = {path: _deep_peak(path) for path in files}
    plain = [path for path, peak in peaks.items() if peak is None]
    if steps.like.has_counts:
        if plain:
            raise InputError(
                f"{plain[0].name} has 8 bits a pixel, but the calibration pictures held a "
                f"sensor's counts of {steps.like.pixel_bits} bits."
            )
        return steps.like.pixel_bits, True, ()
    peak = max(filter(None, peaks.values()), default=0)
    bits = next((each for each in _SENSOR_BITS if peak < 2**each), peak.bit_length())
    if bits == 8 or bits <= steps.like.pixel_bits:
        return max(bits, steps.like.pixel_bits), False, ()
    wants_levels = steps.like.pixel_bits or expects_levels(steps) or port.dtype.endswith("int8")
    if plain or wants_levels:
        return bits, False, (f"Pictures of {bits} bits are brought to levels of 0 to 255.",)
    return bits, True, (f"Pictures of {bits} bits go in as the counts that they hold.",)


def _deep_peak(path: Path) -> int | None:
    """None for a picture of 8 bits, of which only the header is read, to name a bad file early."""
    with _opened(path) as image:
        if not image.mode.startswith("I"):
            return None
        pixels = np.asarray(image)
    return 0 if _are_levels(pixels) else int(pixels.max())


def _are_levels(pixels: Array) -> bool:
    """Whether a deep picture is an 8-bit one that was only saved with more bits."""
    return bool(pixels.max() <= 255 or not (pixels % _SIXTEEN_BITS_TO_EIGHT).any())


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


def _load(path: Path, channels: int, bits: int | None) -> Image.Image:
    """A deep picture is brought from so many bits to 8 or, with None, keeps its counts."""
    with _opened(path) as stored:
        image = ImageOps.exif_transpose(stored)
    if image.mode == "F":
        raise InputError(f"{path.name} has floating-point pixels. Save such data as an .npy file.")
    if image.mode.startswith("I"):
        pixels = np.asarray(image)
        if bits is None:
            return Image.fromarray(pixels.astype(np.float32))
        image = Image.fromarray(_levels_of(pixels, bits))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        image = image if channels == 4 else _on_ground(image)
    return image.convert(_MODES[channels])


def _levels_of(pixels: Array, bits: int) -> Array:
    """Pillow's own conversion clips at 255 instead of scaling."""
    if pixels.max() <= 255:
        step = 1
    else:
        step = _SIXTEEN_BITS_TO_EIGHT if bits == 16 or _are_levels(pixels) else 2 ** (bits - 8)
    return np.asarray(np.rint(pixels / step).clip(0, 255), np.uint8)


def _on_ground(image: Image.Image) -> Image.Image:
    """White, as a viewer shows it, unless what is drawn is white itself."""
    visible = np.asarray(image.convert("L"))[np.asarray(image.getchannel("A")) > 0]
    is_white = visible.size > 0 and visible.min() >= _NEARLY_WHITE
    ground = Image.new("RGBA", image.size, "black" if is_white else "white")
    return Image.alpha_composite(ground, image)


def _fitted(image: Image.Image, canvas: Raster, steps: Preprocessing) -> Image.Image:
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
