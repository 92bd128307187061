"""An image of more than 8 bits a channel gives what the same picture gives in 8."""

import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose

from image_support import Image, pattern
from svmkit import InputError
from svmkit.images.pictures import square

PICTURE = np.dstack([pattern(seed=seed, shape=(16, 16)) for seed in range(3)])


def png(values):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = np.frombuffer(values.astype(">u2").tobytes(), np.uint8).reshape(16, -1)
    # Filter 2 stores each row less the one above it.
    body = b"".join(b"\2" + row.tobytes() for row in np.diff(rows, axis=0, prepend=np.uint8(0)))
    head = struct.pack(">2I5B", 16, 16, 16, {2: 4, 3: 2, 4: 6}[values.shape[2]], 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", head) + chunk(b"IDAT", zlib.compress(body)) + chunk(b"IEND", b"")


def tiff(values, order="<", deflate=False, photometric=2, planar=1):
    body = values.astype(f"{order}u2").tobytes()
    body = zlib.compress(body) if deflate else body
    tags = {256: 16, 257: 16, 258: 16, 259: 8 if deflate else 1, 262: photometric, 273: 8, 277: values.shape[2]}
    tags |= {278: 16, 279: len(body), 284: planar}
    entries = b"".join(struct.pack(f"{order}2HI2H", tag, 3, 1, value, 0) for tag, value in tags.items())
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(body))
    return head + body + struct.pack(f"{order}H", len(tags)) + entries + bytes(4)


def opaque(values):
    return np.dstack([values, np.full((16, 16), 65535)])


WRITERS = {
    "PNG": png,
    "PNG with opacity": lambda values: png(opaque(values)),
    "grey PNG with opacity": lambda values: png(opaque(values[..., 0])),
    "TIFF": tiff,
    "big-endian TIFF": lambda values: tiff(values, ">"),
    "deflated TIFF": lambda values: tiff(values, ">", deflate=True),
    "grey TIFF, white is zero": lambda values: tiff(65535 - values[..., :1], photometric=0),
    "grey TIFF, white is zero, deflated": lambda values: tiff(65535 - values[..., :1], deflate=True, photometric=0),
}


@pytest.mark.parametrize("white", [255, 4095, 65535])
@pytest.mark.parametrize("kind", WRITERS)
def test_sixteen_bits(tmp_path, kind, white):
    (path := tmp_path / "image").write_bytes(WRITERS[kind](np.rint(PICTURE * (white / 255))))
    expected = PICTURE[..., [0, 0, 0]] if kind.startswith("grey") else PICTURE
    with Image.open(path) as opened:
        for source in (path, opened):
            assert_allclose(square(source, 16).astype(int), expected, atol=1)


def test_twelve_bits_count_down_from_white(tmp_path):
    (path := tmp_path / "image").write_bytes(tiff(4095 - np.rint(PICTURE[..., :1] * (4095 / 255)), photometric=0))
    assert (square(path, 16) == PICTURE[..., :1]).all()


def test_an_arrays_opacity_does_not_darken_it():
    assert (square(opaque(np.rint(PICTURE * (4095 / 255))), 16) == PICTURE).all()


def test_planes_that_pillow_would_scramble_are_refused(tmp_path):
    (path := tmp_path / "image").write_bytes(tiff(PICTURE, planar=2))
    with pytest.raises(InputError, match="separate planes"):
        square(path, 16)
