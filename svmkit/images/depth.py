"""From more than 8 bits a channel to 8, without losing the contrast. X-ray detectors often fill only 12 of 16 bits."""

import sys
from typing import Any

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError

_BITS_PER_SAMPLE, _PHOTOMETRIC, _PLANAR = 258, 262, 284
_WHITE_IS_ZERO, _SEPARATE_PLANES = 0, 2
_TWELVE_BITS, _SIXTEEN_BITS = 4095, 65535
# Pillow keeps only the high byte of 16-bit colour. Told the opposite byte order, it keeps the low one.
_OPPOSITE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_LOW_BYTES = {
    f"{bands};16{order}": f"{bands};16{other}"
    for bands in ("RGB", "RGBA", "RGBX")
    for order, other in _OPPOSITE.items()
} | {"LA;16B": "RGBA"}


def upright_bytes(image: Any) -> Any:
    """A Pillow image, turned by its EXIF and with a byte for each channel."""
    from PIL import Image, ImageOps

    tags = getattr(image, "tag_v2", {})
    if tags.get(_PLANAR) == _SEPARATE_PLANES and len(image.getbands()) > 1 and max(tags.get(_BITS_PER_SAMPLE, [1])) > 8:
        raise InputError("has 16-bit colour in separate planes. Save it with interleaved pixels, or as PNG.")
    if getattr(image, "tile", None) and _raw_mode(image.tile[0]) in _LOW_BYTES and not image.tell():
        return _deep_colour(image.fp, image.format)
    image = ImageOps.exif_transpose(image)
    if not image.mode.startswith(("I", "F")):
        return image
    values = np.asarray(image)
    # Pillow inverts such a TIFF only up to 8 bits.
    if tags.get(_PHOTOMETRIC) != _WHITE_IS_ZERO:
        return Image.fromarray(eight_bits(values))
    if image.mode.startswith("I;16") and values.max() > _TWELVE_BITS:
        return Image.fromarray(eight_bits(_SIXTEEN_BITS - values))
    return Image.fromarray(255 - eight_bits(values))


def eight_bits(values: Array) -> Array:
    """Pillow would clip all above 255 to white. A fourth channel is opacity, which has a scale of its own."""
    if values.shape[2:] == (4,):
        return np.dstack([eight_bits(values[..., :3]), eight_bits(values[..., 3])])
    values = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    black, brightest = min(values.min(), 0), values.max()
    whites = (1, 255, _TWELVE_BITS, _SIXTEEN_BITS) if black == 0 else ()
    white = next((white for white in whites if brightest <= white), brightest)
    values -= black
    values *= 255 / ((white - black) or 1)
    return np.rint(values, out=values).astype(np.uint8)


def _deep_colour(file: Any, kind: str) -> Any:
    """The image in a file of 16-bit colour, or grey with opacity. Its high bytes do, unless they are all but black."""
    from PIL import Image, ImageOps

    first, second = (Image.open(file, formats=[kind]) for _ in range(2))
    grey = _raw_mode(first.tile[0]).startswith("LA")
    high = np.asarray(upright := ImageOps.exif_transpose(first))
    if high[..., :3].max() > _TWELVE_BITS >> 8:
        return upright
    second.tile = [_with_raw_mode(tile, _LOW_BYTES[_raw_mode(tile)]) for tile in second.tile]
    low = np.asarray(ImageOps.exif_transpose(second))
    low = low[..., [1, 1, 1, 3]] if grey else low
    return Image.fromarray(eight_bits(high.astype(np.uint16) << 8 | low))


def _raw_mode(tile: Any) -> Any:
    """How Pillow is to unpack a tile's bytes: its decoder's only argument, or the first."""
    return tile[3][0] if isinstance(tile[3], tuple) else tile[3]


def _with_raw_mode(tile: Any, mode: str) -> Any:
    fields = (*tile[:3], (mode, *tile[3][1:]) if isinstance(tile[3], tuple) else mode)
    return getattr(tile, "_make", tuple)(fields)
