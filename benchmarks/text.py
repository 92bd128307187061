"""Free text at the defaults, beside TfidfVectorizer and LinearSVC."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory

import pandas as pd
from common import DATA, heading, medians, row
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from svmkit import TableModel, compose

_SCRIPT = """
import sys, joblib, pandas
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
rows = pandas.read_csv(sys.argv[1])
joblib.dump(make_pipeline(TfidfVectorizer(), LinearSVC()).fit(rows.text, rows.true), sys.argv[2])
"""


def free_text() -> Iterator[str]:
    yield from heading("data", "accuracy", "scikit-learn's", "time of fit ÷ its", "time of the command ÷ a script's")
    for name in ("news", "questions"):
        file = DATA / "noisy_labels" / f"{name}_train.csv"
        train, test = pd.read_csv(file), pd.read_csv(file.with_stem(f"{name}_test"))
        ours, peer = TableModel(compose()), make_pipeline(TfidfVectorizer(), LinearSVC())
        fits = partial(ours.fit, train[["text"]], train.true), partial(peer.fit, train.text, train.true)
        scores = fits[0]().score(test, test.label), fits[1]().score(test.text, test.label)
        with TemporaryDirectory() as folder:
            command = "-m", "svmkit", "fit", file, "--target", "true", "--ignore", "label", "-o", f"{folder}/ours"
            runs = [
                partial(subprocess.run, [sys.executable, *map(str, words)], check=True, capture_output=True)
                for words in (command, ("-c", _SCRIPT, file, f"{folder}/peer"))
            ]
            times = [medians({"ours": jobs[0], "peer": jobs[1]}) for jobs in (fits, runs)]
        yield row(name, *(f"{score:.1%}" for score in scores), *(f"{it['ours'] / it['peer']:.2f}" for it in times))
