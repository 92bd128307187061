"""From an image, however it was saved, to a square of 8-bit colour."""

import os
import struct
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.images.depth import eight_bits, upright_bytes

INSTALL = 'Install svmkit\'s extra `images`: in its clone, pip install ".[images]"'
MAX_PIXELS = 80_000_000
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")


def pillow() -> Any:
    """The module PIL.Image."""
    try:
        from PIL import Image
    except ImportError:
        raise InputError(f"Reading images needs Pillow. {INSTALL}. For the backbone pixels, pillow will do.") from None
    return Image


def square(source: Any, side: int) -> Array:
    """The whole image, upright and stretched to side × side × 3 bytes. The source is a path, an image or an array."""
    Image = pillow()
    try:
        if not isinstance(source, str | os.PathLike):
            return _resized(source if isinstance(source, Image.Image) else _from_array(np.asarray(source)), side)
        # Given a path, Pillow maps a plain TIFF into memory, and scrambles one that is turned.
        with open(source, "rb") as file, _opened(file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            # A large JPEG decodes several times as fast at a fraction of its size.
            image.draft(None, (2 * side, 2 * side))
            return _resized(image, side)
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(f"has more than {MAX_PIXELS // 10**6} million pixels. Scale it down.") from None
    except Image.UnidentifiedImageError:
        raise InputError("is damaged, or not a JPEG, PNG, TIFF, BMP or WebP image. Export it again.") from None
    except Exception as error:  # Pillow's decoders raise many types for a damaged file.
        raise InputError(f"cannot be read: {getattr(error, 'strerror', None) or error}. Check the file.") from None


def _opened(file: BinaryIO) -> Any:
    """As `Image.open`, whose warning of a large image only a setting of the whole process would silence."""
    Image, start = pillow(), file.read(16)
    Image.init()
    file.seek(0)
    for factory, accepts in (Image.OPEN[name] for name in _FORMATS if name in Image.OPEN):
        if accepts(start):
            with suppress(SyntaxError, IndexError, TypeError, struct.error):
                return factory(file, "")
    raise Image.UnidentifiedImageError


def _resized(image: Any, side: int) -> Array:
    from PIL import Image

    image = upright_bytes(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    if image.mode not in ("L", "RGB"):
        image = image.convert("RGB")
    return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=3).convert("RGB"))


def _from_array(values: Array) -> Any:
    if values.dtype.kind not in "biuf" or values.ndim < 2 or values.shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(
            f"has the shape {values.shape} and the type {values.dtype}. Give a path, a Pillow image, or numbers of "
            "height × width, with any 1, 3 or 4 channels last."
        )
    values = values[..., 0] if values.shape[2:] == (1,) else values
    return pillow().fromarray(values if values.dtype == np.uint8 else eight_bits(values))
