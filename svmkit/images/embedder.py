"""From a folder of images to their features."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from svmkit.base.errors import InputError, warn
from svmkit.data import CheckTheFile
from svmkit.data.backbone import Backbone
from svmkit.data.embedding import Embedding
from svmkit.images.backbones import extractor
from svmkit.images.defaults import BACKBONE, BATCH_SIZE
from svmkit.images.folders import find_images, some
from svmkit.images.labelling import label_images

Place = str | os.PathLike[str]


def embed(
    folder: Place,
    backbone: str = BACKBONE,
    *,
    weights: Place | None = None,
    labels: Place | None = None,
    target: str | None = None,
    device: str = "auto",
    batch_size: int = BATCH_SIZE,
    watch: Callable[[int, int], None] | None = None,
) -> Embedding:
    """The features of every image in a folder, with labels from its subfolders or from the table `labels`.

    `backbone` is "pixels" or a network of timm, whose `weights` are downloaded unless they are given. `target` is
    the table's column of labels. An unreadable image is left out with a warning. `watch` is told how many images
    are done, and of how many.

    >>> found = embed("xrays", labels="xrays/manifest.csv")
    >>> found.X, found.y, found.files, found.columns["patient_id"], found.save("xrays.npz")
    """
    images, strays = find_images(Path(folder))
    names, table = list(images), None if labels is None else Path(labels)
    # A fault in the table shows before any time goes into the network.
    labelling = label_images(names, table, target)
    strays = [name for name in strays if table is None or Path(folder, name).resolve() != table.resolve()]
    network = extractor(backbone, weights, device)
    test_card = network.test_card()

    X, filled, skipped = np.empty((len(names), len(test_card)), np.float32), 0, {}
    for features, faults in network.batches(list(images.values()), batch_size):
        if features is not None:
            X[filled : filled + len(features)] = features
            filled += len(features)
        for position, fault in faults.items():
            skipped[name := names[position]] = str(fault)
            warn(f"Left out: {name} {fault}", CheckTheFile)
        if watch:
            watch(filled + len(skipped), len(names))
    if not filled:
        raise InputError(f"No image in {folder} can be read. {names[0]} {skipped[names[0]]}")

    kept = np.array([name not in skipped for name in names])
    return Embedding(
        X[:filled],
        np.array(labelling.labels)[kept],
        np.array(names)[kept],
        {name: np.array(cells)[kept] for name, cells in labelling.columns.items()},
        Backbone.of(network.name, None if weights is None else str(Path(weights).absolute()), test_card),
        labelling.from_folders,
        skipped,
        [*labelling.notes, *[f"Skipped, as they are not images: {some(strays)}."] * bool(strays)],
    )


def embed_as(backbone: Backbone, folder: Place, weights: Place | None, device: str, **options: Any) -> Embedding:
    """`embed` with the backbone that a model remembers. Its `weights` may have moved, but must be the same."""
    weights = weights or backbone.weights
    found = Backbone.of(backbone.name, None, extractor(backbone.name, weights, device).test_card())
    if not backbone.agrees_with(found):
        raise InputError(
            f"The weights {f'in {weights}' if weights else 'that timm has'} for {backbone.name} are not those that the "
            "model was fitted with. Give those with --weights, or embed and fit again."
        )
    return embed(folder, backbone.name, weights=weights, device=device, **options)
