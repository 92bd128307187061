"""Measure svmkit beside its peers, in one run: python benchmarks/run.py [NAME ...]

The data sets are read from SVMKIT_DATA, else from ../shared/data. Run nothing else meanwhile.
"""

import os
import platform
import sys
from importlib import import_module
from importlib.metadata import version

from common import DATA

# Each benchmark is a function of one of these modules. A module is imported only when it runs, as its peers may be.
MODULES = {
    "kernels": ["kernel"],
    "batches": ["many_classes", "grids", "calibrated_fits", "other_kernels", "many_class_predictions", "single_fits"],
    "linear": ["hinge", "wide_sparse", "scaling"],
    "overheads": ["losses", "path", "small", "memory", "startup"],
    "tuning": ["search"],
    "judging": ["interval_coverage", "metric_cost"],
    "grid": ["stalls"],
    "probabilities": ["calibration", "variant_calibration", "confidence"],
    "audit": ["wrong_labels", "rare_class", "small_class", "real_mistakes", "wrong_targets"],
    "deciding": ["recall", "coverage"],
    "shipping": ["linear_drop_ins", "exported"],
    "plugins": ["plugin_loss", "plugin_listing"],
    "images": ["embedding", "embedding_memory"],
    "reading": ["reading"],
    "text": ["free_text"],
    "noisy_labels": ["one_class", "look_alikes", "no_harm", "real_labels", "checked_labels", "noise_cost"],
    "robustness": [
        "far_rows", "random_flips", "gross_targets", "few_labels", "no_gap", "cost", "large_pool",
    ],
    "formulations": ["robust_speed", "shifted_inputs", "fuzzy_rules", "grades", "million_pairs"],
    "family": ["least_squares", "twin"],
    "compositions": ["compositions"],
    "sizes": [
        "sparse_coefficients", "pdprox", "low_rank", "million", "matrix_free", "centres", "lean_inputs", "neighbours",
    ],
    "cluster": ["beyond_memory", "in_memory", "traffic"],
}  # fmt: skip

if __name__ == "__main__":
    homes = {name: module for module, names in MODULES.items() for name in names}
    chosen = [name for given in sys.argv[1:] or MODULES for name in MODULES.get(given, [given])]
    if unknown := set(chosen) - homes.keys():
        sys.exit(f"There is no benchmark {min(unknown)!r}. Choose from: {', '.join([*MODULES, *homes])}.")
    if chosen != ["startup"] and not DATA.is_dir():
        sys.exit(f"There is no folder {DATA}. Set SVMKIT_DATA to the data sets that docs/performance.md lists.")
    libraries = ", ".join(f"{name} {version(name)}" for name in ("scikit-learn", "numpy", "numba"))
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {libraries}")
    failed = False
    for name in chosen:
        print()
        for line in getattr(import_module(homes[name]), name)():
            print(line, flush=True)
            failed |= "FAILED" in line
    sys.exit("svmkit's objective or predictions were worse than a peer's." if failed else 0)
