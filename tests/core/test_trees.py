import numpy as np
import pytest
from sklearn.ensemble import (
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from threadpoolctl import threadpool_limits

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.trees import ROWS_PER_JOB, Trees

X, NEW = np.split(np.random.default_rng(0).normal(size=(900 + ROWS_PER_JOB, 4)).astype(np.float32), [600])
Y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]


def forest(seed=0, target=Y, kind=RandomForestRegressor):
    return kind(4, min_samples_leaf=3, random_state=seed).fit(X, target)


@pytest.mark.parametrize("kind", [RandomForestRegressor, ExtraTreesRegressor])
@pytest.mark.parametrize("target", [Y, np.c_[Y, X[:, 3]], np.ones(len(X))], ids=["one", "two", "constant"])
def test_forests_predict_as_scikit_learn_does(kind, target):
    model = forest(target=target, kind=kind)
    np.testing.assert_allclose(Trees.from_forest(model).predict(NEW), model.predict(NEW), atol=2e-6)


def test_values_on_and_beside_a_threshold_go_the_same_way():
    model = forest()
    on = np.concatenate([tree.tree_.threshold for tree in model.estimators_]).astype(np.float32)
    rows = np.tile(np.r_[on, np.nextafter(on, -np.inf), np.nextafter(on, np.inf)][:, None], 4)
    np.testing.assert_allclose(Trees.from_forest(model).predict(rows), model.predict(rows), atol=2e-6)


def test_bytes_round_to_the_nearest_step():
    model = forest(target=1 / (1 + np.exp(np.c_[Y, -Y])))
    error = Trees.from_forest(model, as_bytes=True).predict(NEW) - model.predict(NEW)
    assert abs(error).max() < 0.501 / 255


@threadpool_limits.wrap(1)  # on so few samples, more threads only wait for each other
def test_boosting_predicts_as_scikit_learn_does():
    regressor = HistGradientBoostingRegressor(loss="quantile", quantile=0.8, max_iter=15).fit(X, Y)
    np.testing.assert_allclose(Trees.from_boosting(regressor).predict(NEW), regressor.predict(NEW), atol=1e-5)
    classifier = HistGradientBoostingClassifier(max_iter=15).fit(X, Y > 0.3)
    np.testing.assert_allclose(
        Trees.from_boosting(classifier).predict(NEW), classifier.decision_function(NEW), atol=1e-5
    )


def test_joined_forests_give_the_mean():
    models = [forest(seed) for seed in range(3)]
    joined = Trees.mean_of([Trees.from_forest(model) for model in models])
    np.testing.assert_allclose(joined.predict(NEW), np.mean([m.predict(NEW) for m in models], axis=0), atol=2e-6)


def test_stored_arrays_keep_their_meaning():
    """One split, of feature 1 at 0.5. NaN counts as low."""
    arrays = {
        "t.roots": np.uint32([0]),
        "t.child": np.uint32([1, 1, 2]),
        "t.feature": np.uint16([1, 0, 0]),
        "t.threshold": np.float32([0.5, np.inf, np.inf]),
        "t.value": np.float32([[0], [1], [3]]),
        "t.offset_and_scale": np.array([10.0, 2.0]),
    }
    trees = Trees.from_arrays(arrays, "t", 2)
    assert trees.predict(np.array([[9, 0.5], [0, 0.6], [0, np.nan], [np.inf, np.inf]])).tolist() == [12, 16, 12, 16]
    assert trees.predict(np.empty((0, 2))).shape == (0,)
    np.testing.assert_equal(trees.to_arrays("t"), arrays)
    with pytest.raises(ValueError, match="too few features"):
        trees.predict(np.zeros((1, 1)))


def walk(trees, row):
    """Plain Python, where an index out of range raises."""
    total = 0.0
    for node in trees.roots.tolist():
        for _ in trees.child:
            before, node = node, int(trees.child[node]) + bool(row[trees.feature[node]] > trees.threshold[node])
            if node == before:
                break
        assert node == before
        total += trees.value[node, 0]
    return trees.offset_and_scale[0] + trees.offset_and_scale[1] * total


def test_damaged_trees_are_refused_or_safe_to_walk():
    sound = Trees.from_forest(RandomForestRegressor(2, max_depth=2, random_state=0).fit(X, Y)).to_arrays("t")
    rng, refused = np.random.default_rng(0), 0
    for _ in range(1000):
        name = rng.choice(list(sound))
        array = sound[name].copy()
        odd = [np.nan, np.inf, -np.inf, 0] if array.dtype.kind == "f" else [*range(16), np.iinfo(array.dtype).max]
        array.flat[rng.integers(array.size)] = rng.choice(odd)
        try:
            trees = Trees.from_arrays(sound | {name: array}, "t", 4)
        except QpaiError:
            refused += 1
        else:
            expected = [walk(trees, row) for row in NEW[:8]]
            np.testing.assert_allclose(trees.predict_serial(NEW[:8]), expected, atol=2e-6)
    assert 300 < refused < 1000


@pytest.mark.parametrize(
    "damage",
    [lambda a: None, lambda a: a[None], lambda a: a[:0], lambda a: a.flat[0], lambda a: a.astype(np.complex64)],
)
def test_arrays_of_the_wrong_form_are_refused(damage):
    sound = Trees.from_forest(forest()).to_arrays("t")
    for name, array in sound.items():
        with pytest.raises(QpaiError, match="missing or damaged"):
            Trees.from_arrays(sound | {name: damage(array)}, "t", 4)
