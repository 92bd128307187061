"""LIBSVM's model files, as `svm-train` writes them and `svm-predict` reads them."""

from svmkit.storage.libsvm_file.reading import indexed_features, read, recognises
from svmkit.storage.libsvm_file.writing import write

__all__ = ["indexed_features", "read", "recognises", "write"]
