"""A fitted model as an ONNX file, which onnxruntime runs without svmkit."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from svmkit.base.atomic import FileKind, replacing
from svmkit.base.errors import InputError

# A protocol buffer whose first fields are the version, and the name of the program that wrote it.
KIND = FileKind("an ONNX model", rb"\x08[\x01-\x1f]\x12.\w")


def write(estimator: Any, path: Path) -> Any:
    """Write the model, and return its graph."""
    if not find_spec("onnx"):
        raise InputError('Writing ONNX needs the package onnx. Install it with: pip install "svmkit[onnx]"')
    from svmkit.estimators.export.outputs import model_of

    model = model_of(estimator)
    with replacing(path) as file:
        file.write(model.SerializeToString())
    return model.graph
