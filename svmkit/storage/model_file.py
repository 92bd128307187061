"""The model file: a zip archive of one JSON document and plain `.npy` arrays. docs/model-file.md has the format."""

import json
import os
import re
import zipfile
import zlib
from dataclasses import asdict, fields
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.atomic import replacing
from svmkit.base.backend import is_dask
from svmkit.base.errors import InputError, SvmkitError, suggestion
from svmkit.base.memory import memory_shortage
from svmkit.data import Preprocessing
from svmkit.estimators.composed import MODELS
from svmkit.estimators.drop_in import DROP_INS, DropIn
from svmkit.estimators.drop_in.fitted import Fitted
from svmkit.estimators.model import Model
from svmkit.estimators.record import FitRecord
from svmkit.estimators.table import TableModel, unwrapped
from svmkit.fitting.calibration import Sigmoids, Softmax
from svmkit.fitting.predictor import Predictor
from svmkit.optim.report import Report
from svmkit.optim.solver import Auto
from svmkit.parts.multiclass import Multiclass
from svmkit.storage import codec, libsvm_file, onnx_file, soundness

FORMAT = 2
_FORMATS = ("svmkit", "libsvm", "onnx")
_DOCUMENT = "svmkit.json"
_PARSED_JSON_BYTES = 20
"""What a byte of JSON can come to, as Python objects."""
_FITTED = [field.name for field in fields(FitRecord) if field.name.endswith("_") and field.name != "report_"]
_LOSSES_OF_FORMAT_1 = {"robust_svm": ("cap", 3.0), "robust_svr": ("cap", 2.0), "pin_tsvm": ("tau", 0.2)}
_CALIBRATIONS = {"sigmoids": Sigmoids, "softmax": Softmax}


def save(model: Model | DropIn | TableModel, path: str | os.PathLike[str], format: str = "svmkit") -> None:
    """Write a fitted model, as "svmkit", "libsvm" or "onnx". A file is replaced only once the new one is whole."""
    if not isinstance(inner := unwrapped(model), Model | DropIn):
        raise InputError(
            f"save takes a model from svmkit.compose or one such as svmkit.SVC, or a TableModel of one, "
            f"and then a path; not a {type(inner).__module__}.{type(inner).__name__}."
        )
    if format not in _FORMATS:
        raise InputError(f"There is no format {format!r}. {suggestion(str(format), _FORMATS)}")
    if format == "libsvm":
        return libsvm_file.write(model, Path(path))
    if format == "onnx":
        onnx_file.write(model, Path(path))
        return
    content = (_drop_in_content(inner) if isinstance(inner, DropIn) else _content(inner)) | _table_content(model)
    try:
        soundness.check(model)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"This model would not load again ({error}). Fit it again.") from None
    arrays: dict[str, Array] = {}
    document = json.dumps({"format": FORMAT, **codec.encode(content, arrays)}, allow_nan=False, indent=1)
    with replacing(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        # First in the archive, so that even a truncated file shows what it was.
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), document)
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model. One that `svmkit fit` wrote is a `TableModel`, which takes raw rows.

    A LIBSVM model file gives the estimator of its type, such as `svmkit.SVC`.
    """
    path = Path(path)
    try:
        with path.open("rb") as file:
            head = file.read(128)
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}. Check the path.") from None
    if libsvm_file.recognises(head):
        return libsvm_file.read(path)
    if re.match(onnx_file.KIND.start, head, re.DOTALL):
        raise InputError(f"{path} is an ONNX file, for onnxruntime. Give the model that `svmkit export` made it from.")
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive, path)
    except SvmkitError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        RuntimeError,
        ArithmeticError,
        MemoryError,
    ) as error:
        if _DOCUMENT.encode() not in head and (len(head) > 64 or not head.startswith(b"PK")):
            raise InputError(
                f"{path} is not an svmkit model. Give a file from `svmkit fit`, svmkit.save or LIBSVM's svm-train."
            ) from None
        raise InputError(f"The model {path} is truncated or damaged ({error}). Copy it again, or refit.") from None


def _content(model: Model) -> dict[str, Any]:
    record = model.record()
    return {
        "task": model.task,
        "parts": [list(codec.identify(part)) for part in model.recipe().parts() if not isinstance(part, Auto)],
        "parameters": model.get_params(deep=False),
        "fitted": {name: it for name in _FITTED if (it := getattr(record, name)) is not None and not is_dask(it)},
        "report": record.report_ and asdict(record.report_),
        "machine": _fields(record.predictor),
        "calibration": _calibration_content(record.calibration),
    }


def _table_content(model: Any) -> dict[str, Any]:
    if not isinstance(model, TableModel):
        return {"preprocessing": None}
    parameters = {name: value for name, value in model.get_params(deep=False).items() if name != "model"}
    return {"preprocessing": model.preprocessing_.to_state(), "table": parameters}


def _calibration_content(calibration: Any) -> Any:
    """A y of several columns has a calibration for each."""
    if isinstance(calibration, list):
        return list(map(_calibration_content, calibration))
    if calibration is None:
        return None
    return {"kind": "sigmoids" if isinstance(calibration, Sigmoids) else "softmax", **_fields(calibration)}


def _drop_in_content(estimator: DropIn) -> dict[str, Any]:
    content, parameters = _content(estimator.composed()), estimator.get_params(deep=False)
    if estimator.has_kernel_function:
        raise InputError("A model file holds no code, so it cannot store a kernel function. Pickle the model instead.")
    return content | {"drop_in": {"type": estimator.svm_type, "parameters": parameters, **_fields(estimator.fitted())}}


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _read(archive: zipfile.ZipFile, path: Path) -> Model | DropIn | TableModel:
    @cache  # or a small file could fill the memory by naming one array many times
    def array(name: str) -> Array:
        with archive.open(f"{name}.npy") as member:
            return np.lib.format.read_array(member, allow_pickle=False)

    size = sum(member.file_size for member in archive.infolist())
    size += _PARSED_JSON_BYTES * archive.getinfo(_DOCUMENT).file_size
    if memory_shortage(size // 8, 1):
        raise InputError(
            f"The model {path} unpacks to about {size / 1e9:,.1f} GB, which is more than the free memory. "
            "Load it on a larger machine, or refit with fewer support vectors."
        )
    document = json.loads(archive.read(_DOCUMENT))
    if document["format"] > FORMAT:
        raise InputError(
            f"The model {path} has format {document['format']}, from a newer svmkit; this one reads up to "
            f"format {FORMAT}. Upgrade svmkit."
        )
    for part in document["parts"]:
        codec.locate(*part)
    content = _upgraded(codec.decode(document, array))
    estimator: Any = MODELS[content["task"]](**content["parameters"]).with_record(_record(content))
    if "drop_in" in content:
        estimator = _drop_in(estimator, **content["drop_in"])
    if content["preprocessing"]:
        preprocessing = Preprocessing.from_state(content["preprocessing"])
        estimator = TableModel.of_fitted(estimator, preprocessing, **content.get("table", {}))
    soundness.check(estimator)
    return estimator


def _record(content: dict[str, Any]) -> FitRecord:
    return FitRecord(
        Predictor(**content["machine"]),
        _calibration(content["calibration"]),
        None if content["report"] is None else Report(**content["report"]),
        **{name: content["fitted"][name] for name in _FITTED if name in content["fitted"]},
    )


def _calibration(content: Any) -> Any:
    if isinstance(content, list):
        return list(map(_calibration, content))
    return content and _CALIBRATIONS[content.pop("kind")](**content)


def _upgraded(content: dict[str, Any]) -> dict[str, Any]:
    """The content of any earlier format, as that of the present one."""
    if content["format"] == 1:
        sharpness = content["fitted"].pop("_sharpness", None)
        content["calibration"] = None if sharpness is None else {"kind": "softmax", "sharpness": sharpness}
        _keep_defaults(content["parameters"])
        scheme = "ovr" if content["machine"].pop("one_vs_rest", False) else "ovo"
        if (classes := len(content["fitted"].get("classes_", ()))) > 2:
            content["machine"] |= {"multiclass": Multiclass.of(scheme), "classes": classes}
    elif content["format"] != FORMAT:
        raise ValueError(f"there is no format {content['format']}")
    return content


def _keep_defaults(parameters: dict[str, Any]) -> None:
    """Name the values that a model of format 1 was fitted with, where its variant now has others."""
    name = getattr(parameters["variant"], "name", parameters["variant"])
    if name == "robust_svm":
        parameters["label_noise"] = "none"
    if name in _LOSSES_OF_FORMAT_1 and parameters["loss"] is None:
        field, value = _LOSSES_OF_FORMAT_1[name]
        if field not in parameters:
            parameters.setdefault(f"loss__{field}", value)


def _drop_in(model: Model, type: str, parameters: dict[str, Any], **fitted: Any) -> DropIn:
    return DROP_INS[type].of_fitted(model, Fitted(**fitted), parameters)
