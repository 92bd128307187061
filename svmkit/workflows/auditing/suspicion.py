"""From out-of-fold scores to the chance that a label is wrong."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logsumexp

from svmkit.base.arrays import Array

# With a share η of labels swapped at random, a class may count as up to exp(this·η) times as rare as the largest.
_RARITY_PER_SWAP = 5.0


def suspicion(scores: Array, y: Array, weight: Array) -> tuple[Array, Array]:
    """The log-odds that each label is wrong, and the likeliest class other than it.

    Under Bayes' rule a small class would fill the top of the list, for being rare where it overlaps a large one.
    So classes count as equally common, but for one thing: random swaps do leave more wrong labels in a small class.
    """
    own = np.eye(scores.shape[1], dtype=bool)[y]
    log_p, rate = _noise_model(scores, own, weight)
    log_sizes = logsumexp(log_p, axis=0, b=weight[:, None])
    fair = log_p + np.maximum(log_sizes.max() - log_sizes - _RARITY_PER_SWAP * rate, 0)
    prior = np.log(rate / (1 - rate) / (scores.shape[1] - 1))
    odds = prior + logsumexp(np.where(own, -np.inf, fair), axis=1) - fair[own]
    return odds, np.where(own, -np.inf, log_p).argmax(axis=1)


def _noise_model(scores: Array, own: Array, weight: Array) -> tuple[Array, float]:
    """Each row's log-probability of each true class, and the share η of labels that were swapped at random.

    The true class follows p = softmax(a·scores + b), so label k is seen with probability
    (1 − η)·pₖ + η·(1 − pₖ)/(classes − 1). Weak priors keep a, b and η finite.
    """
    count, weight = own.shape[1], weight / weight.mean()
    centre, firmness = np.r_[1, -1, np.zeros(count)], np.r_[1, 0.6, np.full(count, 0.4)]

    def unpack(t: Array) -> tuple[Array, float]:
        return log_softmax(np.exp(t[0]) * scores + t[2:], axis=1), 0.45 * float(expit(t[1]))

    def cost(t: Array) -> tuple[float, Array]:
        log_p, rate = unpack(t)
        p, stray = np.exp(log_p), rate / (count - 1)
        seen = stray + (1 - rate - stray) * p[own]
        by_logit = (weight * (1 - rate - stray) * p[own] / seen)[:, None] * (own - p)
        by_rate = weight @ (((1 - p[own]) / (count - 1) - p[own]) / seen)
        slope = np.r_[np.exp(t[0]) * (by_logit * scores).sum(), by_rate * rate * expit(-t[1]), by_logit.sum(axis=0)]
        return firmness @ (t - centre) ** 2 / 2 - weight @ np.log(seen), firmness * (t - centre) - slope

    return unpack(minimize(cost, centre, jac=True, method="L-BFGS-B", bounds=[(-12, 12)] * len(centre)).x)
