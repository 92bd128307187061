"""How the time and memory of reading a table grow with its rows, and how a wide one compares with pandas."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import DATA, heading, row

# A process of its own for each file, as a peak of memory never falls. A first, tiny file pays for the imports.
_MEASURE = """
import json, sys, time
from svmkit.data import Dataset, Preprocessing, read_table

def features(path):
    dataset = Dataset.from_table(read_table(path))
    Preprocessing.learn(dataset).transform(dataset.table)

def pandas(path):
    __import__("pandas").read_csv(path)

def read(path):
    started = time.perf_counter()
    globals()[sys.argv[1]](path)
    return time.perf_counter() - started, int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])

(_, before), (seconds, after) = map(read, sys.argv[2:])
print(json.dumps([seconds, (after - before) * 1024 / 1e6]))
"""


def _measure(tiny: Path, path: Path, job: str = "features") -> tuple[float, float]:
    """The median seconds and megabytes of three runs."""
    command = [sys.executable, "-c", _MEASURE, job, str(tiny), str(path)]
    runs = [json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout) for _ in range(3)]
    seconds, megabytes = (sorted(values)[1] for values in zip(*runs, strict=True))
    return seconds, megabytes


def reading() -> Iterator[str]:
    """From the file to the matrix that a model sees: splitting, parsing, imputing, encoding and scaling."""
    header, *adult = (DATA / "tabular" / "adult.csv").read_text(encoding="utf-8").splitlines(keepends=True)
    a9a = (DATA / "libsvm" / "a9a").read_text(encoding="utf-8").splitlines(keepends=True)
    yield from heading("file", "rows", "time", "memory", "time at 10× the rows", "memory at 10×")
    with TemporaryDirectory() as folder:
        tiny, once, tenfold = paths = [Path(folder, name) for name in ("tiny", "once", "tenfold")]
        for name, top, lines in [("adult, CSV", header, adult), ("a9a, svmlight", "", a9a)]:
            for path, body in zip(paths, (lines[:50], lines, lines * 10), strict=True):
                with path.open("w", encoding="utf-8") as file:
                    file.writelines([top, *body])
            (time, memory), (time10, memory10) = _measure(tiny, once), _measure(tiny, tenfold)
            ratios = f"{time10 / time:.1f}×", f"{memory10 / memory:.1f}×"
            yield row(name, f"{len(lines):,}", f"{time:.2f} s", f"{memory:.0f} MB", *ratios)
    yield ""
    yield from _wide()


def _wide(rows: int = 200, columns: int = 20_000) -> Iterator[str]:
    """A table of gene expression's shape, beside `pandas.read_csv`."""
    values = np.random.default_rng(0).normal(size=(rows, columns))
    values[:, -1] = values[:, -1] > 0
    yield from heading(f"{rows} × {columns:,}, CSV", "time", "memory", "time ÷ pandas'", "memory ÷ pandas'")
    with TemporaryDirectory() as folder:
        tiny, path = Path(folder, "tiny"), Path(folder, "wide")
        for file, part in ((tiny, values[:, -3:]), (path, values)):
            np.savetxt(file, part, "%.6g", ",", header=",".join(f"g{j}" for j in range(part.shape[1])), comments="")
        jobs = {"pandas": "`pandas.read_csv`", "read_table": "`read_table`", "features": "and on to the matrix"}
        spent = {job: _measure(tiny, path, job) for job in jobs}
    for job, (time, memory) in spent.items():
        ratios = f"{time / spent['pandas'][0]:.1f}×", f"{memory / spent['pandas'][1]:.1f}×"
        yield row(jobs[job], f"{time:.2f} s", f"{memory:.0f} MB", *ratios)
