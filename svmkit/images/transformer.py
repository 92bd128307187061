"""The backbones as a step of a scikit-learn pipeline."""

import os
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from svmkit.base.arrays import Array
from svmkit.base.errors import InputError
from svmkit.images.backbones import Extractor, extractor
from svmkit.images.defaults import BACKBONE, BATCH_SIZE


class ImageFeatures(TransformerMixin, BaseEstimator):
    """Turns a list of images into the features that `svmkit embed` gives. It learns nothing from the data.

    An image is a path, a Pillow image, or an array of height × width with any channels last. As every image must
    get a row, an unreadable one is an error. A pickle holds only the parameters, and not the network.

    >>> make_pipeline(ImageFeatures(), StandardScaler(), svmkit.compose("svm")).fit(paths, labels)
    """

    def __init__(
        self,
        backbone: str = BACKBONE,
        *,
        weights: str | os.PathLike[str] | None = None,
        device: str = "auto",
        batch_size: int = BATCH_SIZE,
    ) -> None:
        self.backbone = backbone
        self.weights = weights
        self.device = device
        self.batch_size = batch_size

    def fit(self, X: Any, y: Any = None) -> Self:
        """Load the backbone."""
        self._extractor()
        return self

    def transform(self, X: Any) -> Array:
        """A row of float32 features for each image."""
        images, network, done = _images(X), self._extractor(), 0
        rows = np.empty((0, 0), np.float32)
        for features, faults in network.batches(images, self.batch_size):
            for position, fault in faults.items():
                named = isinstance(images[position], str | os.PathLike)
                raise InputError(f"{images[position] if named else f'The image at position {position}'} {fault}")
            assert features is not None
            rows = rows if done else np.empty((len(images), features.shape[1]), np.float32)
            rows[done : done + len(features)] = features
            done += len(features)
        return rows

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names that the features have in the file from `svmkit embed`."""
        return np.array([f"feature{j + 1}" for j in range(len(self._extractor().test_card()))], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.transformer_tags.preserves_dtype = False, []
        tags.input_tags.two_d_array = False
        tags.input_tags.one_d_array = tags.input_tags.three_d_array = tags.input_tags.string = True
        return tags

    def _extractor(self) -> Extractor:
        return extractor(self.backbone, self.weights, self.device)


def _images(X: Any) -> list[Any]:
    if isinstance(X, str | os.PathLike) or not hasattr(X, "__iter__"):
        raise InputError("Give a list of images or of their paths. For a folder, use svmkit.images.embed.")
    # A column of paths comes from a data frame or a ColumnTransformer with two dimensions.
    images = list(np.asarray(X)[:, 0] if getattr(X, "shape", ())[1:] == (1,) else X)
    if not images:
        raise InputError("There is no image. Give at least one.")
    return images
