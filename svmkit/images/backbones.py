"""What turns squares of pixels into features: a thumbnail, or a pretrained network without its classifier."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.images.defaults import BACKBONE
from svmkit.images.pictures import pillow, square

_DECODERS = min(4, os.cpu_count() or 1)


class Extractor:
    """A backbone that is ready to run. This one is `pixels`: the thumbnail's colours, from 0 to 1."""

    name = "pixels"
    side = 16

    def __call__(self, squares: Array) -> Array:
        """A row of float32 features for each of n × side × side × 3 bytes."""
        return squares.reshape(len(squares), -1) / np.float32(255)

    def test_card(self) -> Array:
        """The features of a fixed picture."""
        row, column, channel = np.indices((self.side, self.side, 3))
        return self(((row * (channel + 1) + column * (row // 8 + 1)) % 256).astype(np.uint8)[None])[0]

    def batches(self, sources: Sequence[Any], size: int) -> Iterator[tuple[Array | None, dict[int, InputError]]]:
        """For each batch, the features of its readable images, and the fault of each other one by its position."""
        if not isinstance(size, int | np.integer) or size < 1:
            raise InputError(f"The batch size must be a whole number of at least 1, not {size!r}.")
        with ThreadPoolExecutor(_DECODERS) as pool:
            # One batch is decoded ahead, and no more, so that memory stays flat.
            waiting: deque[Future[Array]] = deque(pool.submit(square, each, self.side) for each in sources[:size])
            for start in range(0, len(sources), size):
                waiting.extend(
                    pool.submit(square, each, self.side) for each in sources[start + size : start + 2 * size]
                )
                squares, faults = [], {}
                for position in range(start, min(start + size, len(sources))):
                    try:
                        squares.append(waiting.popleft().result())
                    except InputError as error:
                        faults[position] = error
                yield self(np.stack(squares)) if squares else None, faults


def extractor(name: str, weights: str | os.PathLike[str] | None, device: str) -> Extractor:
    """The backbone of this name. The latest network stays loaded, for the next fold or the next folder."""
    pillow()
    if not isinstance(name, str):
        raise InputError(f"A backbone is a name, such as pixels, vgg19 or {BACKBONE}, not a {type(name).__name__}.")
    if (name := name.strip().lower()) == Extractor.name:
        if weights is not None:
            raise InputError("The backbone pixels has no weights. Drop them, or name the network that they are for.")
        return Extractor()
    if weights is None:
        return _network(name, None, str(device), 0)
    if not (path := Path(weights)).is_file():
        raise InputError(f"There is no file of weights at {path}. Say where it is, with --weights.")
    # Not resolved, as the hub's cache links to files that have no extension.
    return _network(name, path.absolute(), str(device), path.stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _network(name: str, weights: Path | None, device: str, modified: int) -> Extractor:
    from svmkit.images.networks import Network

    return Network(name, weights, device)
