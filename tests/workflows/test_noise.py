"""Each noise model does what it says, to a copy, by its seed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import train_test_split

import svmkit
from support import make_data
from svmkit.workflows.noise import KINDS


def data(kind, **options):
    return make_data(KINDS[kind].task or "regression", rows=400, **options)


@pytest.mark.parametrize("kind", KINDS)
def test_noise_is_seeded_and_changes_only_the_rows_that_it_names(kind):
    X, y = data(kind)
    X.flags.writeable = y.flags.writeable = False
    noisy, again, other = (svmkit.add_noise(X, y, kind, 0.2, random_state=seed) for seed in (1, 1, 2))
    assert all(map(np.array_equal, noisy, again))
    assert kind == "flip_near" or not all(map(np.array_equal, noisy, other))
    assert_array_equal((noisy.X != X).any(axis=1) | (noisy.y != y), noisy.changed)
    assert noisy.changed.sum() == (400 if not KINDS[kind].is_share else 40 if kind == "flip_one" else 80)
    assert (svmkit.add_noise(X, y, kind, 0.3, random_state=1).changed >= noisy.changed).all()
    assert all(map(np.array_equal, svmkit.add_noise(X, y, kind, 0), (X, y, np.zeros(400))))


@pytest.mark.parametrize("kind", KINDS)
def test_unlabelled_rows_stay_and_sparse_rows_stay_sparse(kind):
    X, y = data(kind)
    X, y = sparse.csr_array(X * (X > 0)), np.where(np.arange(400) % 2, y, np.nan)
    noisy = svmkit.add_noise(X, y, kind, 0.2)
    assert_array_equal(noisy.X.indices, X.indices)
    assert_array_equal(noisy.X[::2].data, X[::2].data)
    assert np.isnan(noisy.y[::2]).all()
    assert noisy.changed[1::2].any()
    assert not noisy.changed[::2].any()


def test_flips_hit_one_class_or_the_boundary():
    X, y = data("flip", classes=3)
    words = np.array(["a", "bb", "ccc"])[y]
    assert set(words[svmkit.add_noise(X, words, "flip_one", 0.5, label="bb").changed]) == {"bb"}
    assert set(svmkit.add_noise(X, words, "flip", 1).y[y == 0]) == {"bb", "ccc"}
    X, y = data("flip")
    margin, near = np.abs(X @ np.linspace(1, -0.5, 5)), svmkit.add_noise(X, y, "flip_near", 0.1).changed
    assert margin[near].mean() < margin.mean() / 3


def test_sizes_are_as_stated():
    X, y = make_data("regression", rows=20_000)
    X = X * [1, 10, 100, 1, 1] + 50
    far = svmkit.add_noise(X, y, "leverage", 0.1)
    stretch = ((far.X - X.mean(axis=0)) / (X - X.mean(axis=0)))[far.changed]
    assert_allclose([stretch.min(), stretch.max()], [5, 10], atol=0.02)
    assert_allclose((svmkit.add_noise(X, y, "features", 0.5).X - X).std(axis=0), 0.5 * X.std(axis=0), rtol=0.03)
    gaussian, uniform, gross = ((svmkit.add_noise(X, y, k, 0.5).y - y) / y.std() for k in list(KINDS)[-3:])
    assert_allclose([gaussian.std(), uniform.std(), uniform.max()], [0.5, 0.5, 0.75**0.5], rtol=0.03)
    assert_allclose([gross[gross > 0].min(), gross.max()], [5, 10], atol=0.02)


@pytest.mark.parametrize(
    ("arguments", "label", "message"),
    [
        (("flop", 0.1), None, "Did you mean 'flip'"),
        (("flip", 20), None, "share from 0 to 1"),
        (("gaussian", -1), None, "standard deviations"),
        (("flip", 0.1), 1, "applies to the noise flip_one"),
        (("flip_one", 0.1), 7, "no class 7"),
    ],
)
def test_mistakes_are_named(arguments, label, message):
    with pytest.raises(svmkit.InputError, match=message):
        svmkit.add_noise(*make_data(), *arguments, label=label)


def test_a_split_under_the_same_seed_shares_the_corrupted_rows_out():
    changed = svmkit.add_noise(*make_data(rows=1000), "flip", 0.2, random_state=0).changed
    for part in train_test_split(changed, random_state=0):
        assert part.mean() == pytest.approx(0.2, abs=0.06)
