"""Fit the weights of one margin of `error_budget` to errors that are known."""

import numpy as np
from scipy import optimize, special

from napari_qpai.vessels.error_budget import margin

LEVELS = np.array([[0.85], [0.95], [0.975]])  # the lower ones share the last one's shape, and steady it
RIDGE, SMOOTHING, FOLDS = 3, 0.05, 5  # in cross-validation, a ridge of 2 to 8 does equally well
POWERS = np.array([[1], [2]])  # of the error, in the systematic terms and in the variance's


def quantile_weights(terms, error, importance):
    """Quantile regression (Koenker and Bassett 1978) with no negative weight."""
    unit, share = np.average(abs(error), weights=importance), importance / importance.mean() / np.sqrt(1 - LEVELS)
    scale = np.average(terms ** (2 / POWERS), axis=0, weights=importance) ** (POWERS / 2) + 1e-12
    (systematic, variance), error, count = np.moveaxis(terms / scale, 1, 0), error / unit, terms.shape[-1]

    def loss(values):
        weights, factors = values[:-2], np.r_[values[-2:], 1][:, None]
        scatter = np.sqrt(variance @ weights[count:] ** 2)
        fitted = systematic @ weights[:count] + scatter
        excess = error - factors * fitted
        pinball = share * (LEVELS * excess + SMOOTHING * np.logaddexp(0, -excess / SMOOTHING))
        slope = share * (special.expit(-excess / SMOOTHING) - LEVELS)
        pull = (slope * factors).sum(0)
        gradient = np.r_[pull @ systematic, pull / scatter @ variance * weights[count:]] + 2 * RIDGE * weights
        return pinball.sum() + RIDGE * weights @ weights, np.r_[gradient, slope[:2] @ fitted]

    bounds = [(0, None)] * count + [(0.01, None)] * count + [(None, 1)] * 2  # at 0, a variance's weight has no slope
    found = optimize.minimize(loss, np.r_[np.full(2 * count, 0.2), 0.5, 0.8], jac=True, bounds=bounds)
    return (found.x[:-2].reshape(2, count) * unit) ** POWERS / scale * terms.any(0)


def conformal_weights(terms, error, importance):
    """Scaled so that 2.5% of the errors exceed the margin that was fitted without them (cross-conformal prediction)."""
    terms, error, importance = (each[np.isfinite(error)] for each in (terms, error, importance))
    fold, ratio = np.arange(len(error)) % FOLDS, np.empty(len(error))
    for out in (fold == index for index in range(FOLDS)):
        ratio[out] = error[out] / margin(terms[out], quantile_weights(terms[~out], error[~out], importance[~out]))
    factor = np.sort(ratio)[int(np.ceil(LEVELS[-1, 0] * (len(ratio) + 1))) - 1]
    return quantile_weights(terms, error, importance) * max(factor, 1) ** POWERS  # a count's ratio is often 0
