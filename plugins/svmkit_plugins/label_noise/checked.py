"""Learning from checked rows how the wrong labels depend on a row's label, scores and columns.

A logistic regression on those rows corrects the chances that the transition matrix gives. It models the true class
given all that was known before the check, so it does not matter that a review chose the doubtful rows.
"""

import numpy as np

from svmkit import Array, LabelEvidence

# Each prior has two deviations of the correction's log-odds: for its part from the label and the scores, and for that
# from the columns. The third figure is first added to the chances, so that a near certainty can be overturned.
_PRIORS = ((1.5, 0.0, 0.3), (4.0, 2.0, 2.0), (4.0, 4.0, 2.0))
# The prior odds against each of those, beside no correction, as a logarithm.
_HANDICAP = 2.0
_MOST_LANDMARKS = 1000


def refined(evidence: LabelEvidence, scores: Array, chances: Array) -> Array:
    """The chances under no correction and under each prior, averaged by their likelihoods on the checked rows."""
    from scipy.special import softmax

    rows, classes = np.flatnonzero(evidence.checked >= 0), scores.shape[1]
    truth = np.eye(classes)[evidence.checked[rows]] * evidence.weight[rows, None]
    known = np.column_stack([scores / np.sqrt(classes), np.eye(classes)[evidence.labels]])
    landmarks = rows[:: -(len(rows) // -_MOST_LANDMARKS)]
    centre, mixing = _kernel_features(evidence.gram.block(landmarks, landmarks))
    columns = (evidence.gram.block(rows, landmarks) - centre) @ mixing
    candidates, merits = [chances], [float(np.vdot(truth, np.log(chances[rows])))]
    for by_known, by_columns, openness in _PRIORS:
        offsets = np.log(chances + openness / classes)
        features = np.column_stack([by_known * known[rows], by_columns * columns])
        coef, merit = _logistic(features, truth, offsets[rows])
        dual = by_columns * mixing @ coef[known.shape[1] :]
        shifts = evidence.gram.dot(np.arange(len(known)), landmarks, dual) - centre @ dual
        candidates.append(softmax(offsets + by_known * known @ coef[: known.shape[1]] + shifts, axis=1))
        merits.append(merit - _HANDICAP)
    return np.tensordot(softmax(merits), candidates, 1)


def _kernel_features(K: Array) -> tuple[Array, Array]:
    """(k − centre)·mixing turns a row's kernel values k into centred features of mean square 1."""
    centre = K.mean(axis=0)
    values, vectors = np.linalg.eigh(K - centre - centre[:, None] + centre.mean())
    kept = values > 1e-10 * np.abs(K).max() * len(K)
    return centre, vectors[:, kept] / np.sqrt(values[kept] * values[kept].sum() / len(K))


def _logistic(features: Array, truth: Array, offsets: Array) -> tuple[Array, float]:
    """The likeliest coefficients under a standard normal prior, and the leave-one-out log-likelihood.

    One Newton step takes each row out of the fit, class by class.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax, softmax

    weight, shape = truth.sum(axis=1, keepdims=True), (features.shape[1], truth.shape[1])

    def cost(flat: Array) -> tuple[float, Array]:
        log_p = log_softmax(offsets + features @ flat.reshape(shape), axis=1)
        return flat @ flat / 2 - np.vdot(truth, log_p), flat + (features.T @ (weight * np.exp(log_p) - truth)).ravel()

    found = minimize(cost, np.zeros(np.prod(shape)), jac=True, method="L-BFGS-B", options={"ftol": 1e-7})
    logits = offsets + features @ (coef := found.x.reshape(shape))
    p = softmax(logits, axis=1)
    for k, curvature in enumerate((weight * p * (1 - p)).T):
        hessian = np.eye(shape[0]) + (features.T * curvature) @ features
        h = np.vecdot(features, np.linalg.solve(hessian, features.T).T)
        logits[:, k] -= h / (1 - h * curvature) * (truth[:, k] - weight[:, 0] * p[:, k])
    return coef, float(np.vdot(truth, log_softmax(logits, axis=1)))
