"""Fits that make numba compile the solvers' loops, which is a large part of a first test run.

xdist's workers all need the same loops early on, and each would compile them for itself. So each starts with its own
share of these fits, and later finds the others' loops in numba's cache.
"""

import svmkit
from support import make_data

# Each fit's rows and model. The first two compile equally long: smo's loops for batches, and for large problems.
FITS = [
    (60, "svm(kernel=rbf)"),
    (3500, "svm(kernel=rbf, C=1e4, gamma=0.01)"),
    (60, "svm"),
    (60, "svm(solver=pdprox)"),
]


def compile_share(worker, workers):
    for rows, model in FITS[worker::workers]:
        svmkit.compose(model).fit(*make_data(rows=rows))
