"""The chance of each row's true class, by the model of label noise that `robust_svm` fits."""

from collections.abc import Callable

import numpy as np

from svmkit.base.arrays import Array
from svmkit.base.sample import UNLABELLED, Sample
from svmkit.estimators.label_noise import DEFAULT
from svmkit.fitting.relabelling import evidence_from
from svmkit.fitting.ridge_scores import RidgeScores
from svmkit.parts.kernel import Kernel
from svmkit.parts.label_noise import LabelNoise

# Each kernel, and its gamma in multiples of 1/(the columns' total variance).
_KERNELS = (("rbf", 0.1), ("rbf", 0.5), ("rbf", 2.5), ("laplacian", 0.3), ("laplacian", 1.0))
_TRIAL_RANK, _FINAL_RANK = 300, 1200
# A fit allows for more rows that defy their scores, since it acts on them, while an audit is to show those rows. An
# audit also expects some flips, and is slower to blame one class: a false lean would push the other's mistakes down.
_MODEL = f"{DEFAULT}(misfit=0.002, flips=0.15, caution=4.5)"
# Below this chance of a wrong label, the classes count as equally common.
_SUSPECT = 0.06


def class_chances(sample: Sample, ridge: RidgeScores, watch: Callable[[str], None]) -> Array:
    """Every kernel is tried on a few features, and the best one then on many. Wide data has only the linear one."""
    watch("Scoring each row without it")
    candidates, evened = [ridge.linear()], ridge.evened
    if (some := ridge.probed) and (variance := float(some.X.var(axis=0).sum())):
        kernels = [Kernel.of(f"{name}(gamma={width / variance})") for name, width in _KERNELS]
        for k, kernel in enumerate(kernels, 1):
            watch(f"Trying kernel {k} of {len(kernels)}")
            candidates.append(ridge.kernel(kernel, evened, _TRIAL_RANK))
        if len(evened) > _TRIAL_RANK:
            best = kernels[np.argmin([ridge.error(scores) for scores in candidates[1:]])]
            watch(f"Scoring each row under the kernel {best.name}")
            candidates.append(ridge.kernel(best, evened, _FINAL_RANK))
    unchecked = np.full(len(sample), UNLABELLED)
    evidence = evidence_from(sample, ridge, ridge.blend(candidates), unchecked, Kernel.of("linear"))
    return LabelNoise.of(_MODEL).chances(evidence)


def doubts(sample: Sample, chances: Array) -> Array:
    """The chance that each label is wrong, but for rows that are hardly suspect.

    By Bayes' rule, any row of a small class is a little likelier to be wrong than one of a large class, and would come
    before it for no other reason than being rare.
    """
    others = sample.y[:, None] != np.arange(chances.shape[1])
    wrong, evened = np.minimum((chances * others).sum(axis=1), 1), chances / np.bincount(sample.y, sample.weight)
    fair = (evened * others).sum(axis=1) / evened.sum(axis=1)
    return np.where(wrong > _SUSPECT, wrong, fair / (1 + fair / _SUSPECT))
