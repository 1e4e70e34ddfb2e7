"""Tree ensembles as plain arrays: trained by scikit-learn, stored and evaluated without it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from napari_qpai.core.arrays import Array, FloatArray, IntArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.threads import kernel, map_threads

BLOCK = 256  # samples that descend a tree together, so that their memory reads overlap
ROWS_PER_JOB = 16384


@dataclass(frozen=True, eq=False)
class Trees:
    """prediction = offset + scale × Σ over the trees of the value of the leaf reached.

    A sample moves from a node to `child[node]`, or to the node after that if its feature exceeds the
    threshold. A leaf is its own child, with an infinite threshold.
    """

    roots: IntArray
    child: IntArray
    feature: IntArray
    threshold: FloatArray
    value: Array
    """(nodes, outputs)"""
    offset_and_scale: FloatArray

    @classmethod
    def from_forest(cls, forest: Any, *, as_bytes: bool = False) -> Self:
        """From a random forest or extra-trees regressor. `as_bytes` stores values from 0 to 1 in 255 steps."""
        trees = [estimator.tree_ for estimator in forest.estimators_]
        steps, dtype = (255, np.uint8) if as_bytes else (1, np.float32)
        nodes = (
            (t.children_left, t.children_right, t.feature, t.threshold, t.value[..., 0] * steps + as_bytes / 2)
            for t in trees
        )
        return cls._join(nodes, dtype, 0, 1 / (steps * len(trees)))

    @classmethod
    def from_boosting(cls, model: Any) -> Self:
        """From a HistGradientBoosting regressor or two-class classifier. Predicts its raw score (log odds)."""
        # scikit-learn offers no public view of these trees; the tests compare with its own predictions.
        trees = [stage[0].nodes for stage in model._predictors]
        nodes = (
            (
                np.where(t["is_leaf"], -1, t["left"].astype(int)),
                *(t[name] for name in ("right", "feature_idx", "num_threshold")),
                t["value"][:, None],
            )
            for t in trees
        )
        return cls._join(nodes, np.float32, model._baseline_prediction.item(), 1)

    @classmethod
    def constant(cls, value: float) -> Self:
        none = np.array([-1])
        return cls._join([(none, none, none, np.zeros(1), np.zeros((1, 1)))], np.float32, value, 1)

    @classmethod
    def _join(cls, trees: Iterable[tuple[Array, ...]], dtype: type, offset: float, scale: float) -> Self:
        parts: list[tuple[Array, ...]] = []
        roots, start = [], 0
        for left, right, feature, threshold, value in trees:
            order = [0]  # breadth first, which makes siblings neighbours
            for node in order:
                if left[node] >= 0:
                    order.extend((left[node], right[node]))
            place, leaf = np.argsort(order), left[order] < 0
            rounded = threshold[order].astype(np.float32)
            rounded = np.where(rounded > threshold[order], np.nextafter(rounded, -np.inf), rounded)
            parts.append(
                (
                    (start + np.where(leaf, np.arange(len(order)), place[left[order]])).astype(np.uint32),
                    np.where(leaf, 0, feature[order]).astype(np.uint16),
                    np.where(leaf, np.inf, rounded).astype(np.float32),
                    (value[order] * leaf[:, None]).astype(dtype),
                )
            )
            roots.append(start)
            start += len(order)
        child, feature, threshold, value = map(np.concatenate, zip(*parts, strict=True))
        return cls(np.array(roots, np.uint32), child, feature, threshold, value, np.array([offset, scale], float))

    @classmethod
    def mean_of(cls, forests: Sequence[Self]) -> Self:
        """One forest from several of equal size."""
        starts = np.cumsum([0, *(len(forest.child) for forest in forests[:-1])], dtype=np.uint32)
        parts = [
            (f.roots + start, f.child + start, f.feature, f.threshold, f.value)
            for f, start in zip(forests, starts, strict=True)
        ]
        roots, child, feature, threshold, value = map(np.concatenate, zip(*parts, strict=True))
        return cls(roots, child, feature, threshold, value, forests[0].offset_and_scale / (1, len(forests)))

    def to_arrays(self, name: str) -> dict[str, Array]:
        return {f"{name}.{field.name}": getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], name: str, feature_count: int, outputs: int = 1) -> Self:
        """The inverse of `to_arrays`. Every index is checked, since the kernel checks none."""
        found = [arrays.get(f"{name}.{field.name}") for field in fields(cls)]
        complete = [array for array in found if array is not None]
        if len(complete) < len(found) or not (trees := cls(*complete))._sound(feature_count, outputs):
            raise QpaiError(f"The model's trees '{name}' are missing or damaged.")
        return trees

    def _sound(self, feature_count: int, outputs: int) -> bool:
        count = self.child.size
        if not (
            [a.dtype for a in (self.roots, self.child, self.feature, self.threshold, self.offset_and_scale)]
            == [np.uint32, np.uint32, np.uint16, np.float32, np.float64]
            and self.value.dtype in (np.float32, np.uint8)
            and self.child.shape == self.feature.shape == self.threshold.shape == (count,)
            and (self.value.shape, self.roots.ndim, self.offset_and_scale.shape) == ((count, outputs), 1, (2,))
        ):
            return False
        node = np.arange(count)
        leaf = (self.child == node) & (self.threshold == np.inf)
        return bool(
            (leaf | ((self.child > node) & (self.child < count - 1))).all()
            and self.roots.size
            and (self.roots < count).all()
            and (self.feature < feature_count).all()
            and np.isfinite(self.value).all()
            and np.isfinite(self.offset_and_scale).all()
        )

    def predict_serial(self, features: FloatArray) -> FloatArray:
        """(samples, features) to (samples,), or to (samples, outputs) with several outputs. NaN counts as low."""
        if features.shape[1] <= self.feature.max():
            raise ValueError("too few features for these trees")
        total = np.zeros((len(features), self.value.shape[1]), np.float32)
        rows = np.ascontiguousarray(features, np.float32)
        _add_leaves(rows, self.roots, self.child, self.feature, self.threshold, self.value, total)
        offset, scale = self.offset_and_scale.astype(np.float32)
        return offset + scale * (total[:, 0] if total.shape[1] == 1 else total)

    def predict(self, features: FloatArray) -> FloatArray:
        """`predict_serial`, on all cores."""
        jobs = np.array_split(features, 1 + len(features) // ROWS_PER_JOB)
        return np.concatenate(list(map_threads(self.predict_serial, jobs)))


@kernel()
def _add_leaves(
    rows: Array, roots: Array, child: Array, feature: Array, threshold: Array, value: Array, total: Array
) -> None:
    nodes = np.empty(BLOCK, np.uint32)
    for start in range(0, len(rows), BLOCK):
        block, sums = rows[start : start + BLOCK], total[start : start + BLOCK]
        for root in roots:
            nodes[:] = root
            moving = True
            while moving:
                moving = False
                for i in range(len(block)):
                    node = child[nodes[i]] + np.uint32(block[i, feature[nodes[i]]] > threshold[nodes[i]])
                    nodes[i] = node
                    moving |= child[node] != node
            if value.shape[1] == 1:
                for i in range(len(block)):
                    sums[i, 0] += value[nodes[i], 0]
            else:
                for i in range(len(block)):
                    for output in range(value.shape[1]):
                        sums[i, output] += np.float32(value[nodes[i], output])
