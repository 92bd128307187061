"""What is public on the command line, as lines of public.txt."""

import json
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from typer.main import get_command
from typer.testing import CliRunner

from svmkit.cli import app

# Between them these print every key of the JSON.
COMMANDS = (
    "fit classes.csv --variant ls_svm --tune --grid C=1 --folds 2 -o classes.svmkit",
    "fit numbers.csv --variant ls_svr -o numbers.svmkit",
    "fit classes.csv --variant one_class_svm --kernel linear --solver osqp -o outliers.svmkit",
    "evaluate classes.svmkit classes.csv",
    "evaluate numbers.svmkit numbers.csv",
    "evaluate outliers.svmkit classes.csv",
    "predict classes.svmkit classes.csv",
    "audit numbers.csv",
    "compare classes.csv --variant ls_svm --folds 2 --jobs 1 --no-cache",
    "embed images --backbone pixels -o images.npz",
    "fit images.npz --variant ls_svm -o images.svmkit",
    "explain",
    "list loss",
    "show svm",
    "show huber",
    "plugins",
    "check-plugin eigen --quick",
)
# Objects whose keys are labels or names.
MAPPINGS = {"assumed_shares", "chosen", "classes", "mean_ranks", "recall", "skipped", "values"}


def lines() -> list[str]:
    return [*_options(), *_json()]


def _options() -> Iterator[str]:
    root: Any = get_command(app)
    for path, command in {"command": root, **{f"command {name}": it for name, it in root.commands.items()}}.items():
        required = [each.opts[0] for each in command.params if each.required]
        yield f"{path} must be given: {' '.join(required) or 'nothing'}"
        places = [each for each in command.params if each.param_type_name == "argument"]
        for each in command.params:
            many = " …" * (each.multiple or each.nargs < 0)
            if each in places:
                yield f"{path} argument {places.index(each) + 1} is {each.opts[0]}{many}"
                continue
            for flag in (*each.opts, *each.secondary_opts):
                yield f"{path} {flag}{' VALUE' * (not each.is_flag)}{many}"
            if each.default is not None and each.default is not False:
                yield f"{path} default of {each.opts[0]} = {each.default}"


def _json() -> Iterator[str]:
    table = pd.DataFrame(np.random.default_rng(0).normal(3, 1, (12, 2)), columns=["a", "b"])
    with TemporaryDirectory() as folder, chdir(folder):
        table.assign(label=["no", "yes"] * 6).to_csv("classes.csv", index=False)
        table.assign(target=np.sqrt(range(12))).to_csv("numbers.csv", index=False)
        for shade in range(4):
            Path(f"images/{shade % 2}").mkdir(parents=True, exist_ok=True)
            Image.new("L", (4, 4), 60 * shade).save(f"images/{shade % 2}/{shade}.png")
        results = [(words[0], CliRunner().invoke(app, [*words, "--json"])) for words in map(str.split, COMMANDS)]
    for command, result in results:
        assert result.exit_code == 0, result.output
        yield from (f"json {command} {key.removeprefix('.')}" for key in _keys(json.loads(result.stdout), ""))


def _keys(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, list):
        yield from (key for item in value for key in _keys(item, f"{path}[]"))
    elif isinstance(value, dict):
        for name, item in value.items():
            yield f"{path}.{name}"
            yield from () if name in MAPPINGS else _keys(item, f"{path}.{name}")
