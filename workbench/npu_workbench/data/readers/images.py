"""Pictures, fitted to the size, channels and layout of an input."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from npu_workbench.base.arrays import Array, without_batch
from npu_workbench.base.errors import InputError, file_access
from npu_workbench.data.annotations import LETTERBOXES, Framing, Photo, Size
from npu_workbench.data.pixels import Raster, expects_levels
from npu_workbench.data.preprocessing import (
    CHANNELS_FIRST,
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
_QUARTER_TURNS = (5, 6, 7, 8)


def read_images(files: Sequence[Path], port: Port, steps: Preprocessing) -> Reading:
    canvas = Raster.of(port, steps.layout)
    typed = _for_type(steps, port)
    normalize = Normalization.of(typed, canvas.channels)
    bits, has_counts, notices = _depth_of(files, port, steps)
    if typed != steps:
        notices += ("Pixels go in as their levels less 128, as an int8 input takes them.",)

    def decode(index: int) -> Array:
        picture = _load(files[index], canvas.channels, None if has_counts else bits)
        return _as_row(picture, port, steps, files[index].name)

    def original(index: int) -> Array:
        return np.asarray(_load(files[index], 3, None if has_counts else bits))

    colours = "grey" if canvas.channels == 1 else steps.channel_order.upper()
    resize = steps.resize.replace("_", " ").capitalize()
    method = (
        f"{resize} to {canvas.width}×{canvas.height}, {colours}, "
        f"{canvas.layout.replace('_', ' ')}; {'counts' if has_counts else '0 to 255'}, {normalize}"
    )
    rows = LazyRows(len(files), decode, fingerprint_of(files, steps, canvas, port.dtype))
    profile = Profile(pixel_bits=bits, has_counts=has_counts)
    return Reading(rows, [1] * len(files), method, original, notices=notices, profile=profile)


def picture_as_input(pixels: Array, port: Port, steps: Preprocessing) -> tuple[Array, Framing]:
    """For a picture in memory, such as a camera's: rows × columns × RGB, of 0 to 255."""
    canvas, picture = Raster.of(port, steps.layout), Image.fromarray(pixels)
    row = _as_row(picture.convert(_MODES[canvas.channels]), port, steps, "The picture")
    return row, Framing.of(picture.size, canvas.size, steps)


def photos_of(files: Sequence[Path], port: Port, steps: Preprocessing) -> tuple[Photo, ...]:
    canvas = Raster.of(port, steps.layout).size
    return tuple(Photo(path, Framing.of(_upright_size(path), canvas, steps)) for path in files)


def thumbnail(picture: Path | Array, longest: int) -> tuple[bytes, Size]:
    """An upright JPEG to look at, and the size of the picture that it was made from."""
    if isinstance(picture, Path):
        image = _load(picture, 3, max((_deep_peak(picture) or 0).bit_length(), 8))
    else:
        image = Image.fromarray(picture)
    size, encoded = image.size, io.BytesIO()
    image.thumbnail((longest, longest))
    image.save(encoded, "JPEG", quality=90, subsampling=0)
    return encoded.getvalue(), size


def _upright_size(path: Path) -> Size:
    with opened_image(path) as image:
        # Pillow decodes all of a PNG to look for a tag that is nearly never there.
        has_tags = image.format != "PNG" or "exif" in image.info
        is_turned = has_tags and image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
        return (image.height, image.width) if is_turned else image.size


def _for_type(steps: Preprocessing, port: Port) -> Preprocessing:
    """Converters spread an int8 input over the whole range of pixels, whichever that is."""
    return replace(steps, mean=("128",)) if port.dtype == "int8" and not steps.normalizes else steps


def _as_row(picture: Image.Image, port: Port, steps: Preprocessing, name: str) -> Array:
    canvas = Raster.of(port, steps.layout)
    pixels = np.atleast_3d(np.asarray(_fitted(picture, canvas, steps), np.float32)).round()
    if picture.mode == "F":
        pixels = pixels.repeat(canvas.channels, axis=2)
    elif steps.channel_order == "bgr":
        pixels[..., :3] = pixels[..., 2::-1].copy()
    values = Normalization.of(_for_type(steps, port), canvas.channels)(pixels)
    if canvas.layout == CHANNELS_FIRST:
        values = values.transpose(2, 0, 1)
    return as_input(values, port, name).reshape(without_batch(port.shape))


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
    with opened_image(path) as image:
        if not image.mode.startswith("I"):
            return None
        pixels = np.asarray(image)
    return 0 if _are_levels(pixels) else int(pixels.max())


def _are_levels(pixels: Array) -> bool:
    """Whether a deep picture is an 8-bit one that was only saved with more bits."""
    return bool(pixels.max() <= 255 or not (pixels % _SIXTEEN_BITS_TO_EIGHT).any())


@contextmanager
def opened_image(path: Path) -> Iterator[Image.Image]:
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
    with opened_image(path) as stored:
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
    size = canvas.size
    ratios = (image.width / canvas.width, image.height / canvas.height)
    if steps.resize == "crop":
        width, height = (side * min(ratios) * steps.crop_fraction for side in size)
        left, top = max(image.width - width, 0) / 2, max(image.height - height, 0) / 2
        return image.resize(size, resampling, (left, top, image.width - left, image.height - top))
    if steps.resize == "stretch":
        return image.resize(size, resampling)
    frame, fill = Framing.of(image.size, size, steps), steps.fill * (steps.resize in LETTERBOXES)
    padded = Image.new(image.mode, size, (fill,) * len(image.getbands()))
    inner = image.resize((int(frame.width), int(frame.height)), resampling)
    padded.paste(inner, (int(frame.left), int(frame.top)))
    return padded
