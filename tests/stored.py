"""What a stored file holds, as plain values, to set beside what it held when it was written."""

import json
from dataclasses import asdict, is_dataclass
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd
from scipy import sparse

import svmkit
from svmkit.data import read_table

FOLDER = Path(__file__).parent / "fixtures" / "stored"
METHODS = ("predict", "decision_function", "predict_proba", "predict_interval", "score_samples")


def expectation(file: Path) -> Path:
    return file.with_name(f"{file.name}.expected")


def of_model(model, rows):
    """The type, the parameters, every fitted attribute, and what each method gives for these rows."""
    X = pd.DataFrame(rows) if isinstance(rows, dict) else np.array(rows)
    inner = model.model_ if isinstance(model, svmkit.TableModel) else model
    fitted = [name for name in dir(inner) if name.endswith("_") and not name.startswith("_") and hasattr(inner, name)]
    return plain(
        {"type": type(inner).__name__, "rows": rows, "parameters": inner.get_params()}
        | {name: getattr(inner, name) for name in fitted}
        | {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}
    )


def of_features(file):
    """As the commands see a file from `svmkit embed`."""
    table = read_table(file)
    X = table.matrix(len(table.names) - len(table.aside))
    summary = {"shape": X.shape, "checksum": crc32(X.astype("<f4").tobytes())}
    return plain({"X": summary, "backbone": table.backbone} | {name: table.text(name) for name in sorted(table.aside)})


def of_comparison(result):
    return plain(asdict(result) | {"scores": result.scores, "rankings": result.rankings})


def plain(value):
    if isinstance(value, svmkit.Part):
        return {"part": value.name, **plain(value.arguments())}
    if is_dataclass(value):
        return plain(asdict(value))
    if isinstance(value, dict):
        return {key if isinstance(key, str) else repr(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if sparse.issparse(value):
        return {"sparse": value.toarray().tolist()}
    if isinstance(value, np.random.RandomState):
        return {"state": value.get_state()[1][:4].tolist()}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def differences(expected, found, path=""):
    """Where something is lost or changed. A later version may have more keys, and another machine may round."""
    if isinstance(expected, dict) and isinstance(found, dict):
        for key, value in expected.items():
            yield from differences(value, found[key], f"{path}.{key}") if key in found else [f"{path}.{key} is lost"]
    elif isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        for k, pair in enumerate(zip(expected, found, strict=True)):
            yield from differences(*pair, f"{path}[{k}]")
    elif type(expected) is not type(found) or not (
        np.isclose(found, expected, rtol=1e-9, atol=1e-12) if isinstance(expected, float) else expected == found
    ):
        yield f"{path} was {json.dumps(expected)}, and is {found!r}"
