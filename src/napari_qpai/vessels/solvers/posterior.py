"""What every sampler returns."""

from dataclasses import dataclass

import numpy as np

from napari_qpai.core.arrays import BoolArray, FloatArray

KEPT_SAMPLES = 200
SETTLED_R_HAT = 1.1


@dataclass(frozen=True, eq=False)
class Posterior:
    marginal: FloatArray
    """For each edge, the probability that it is in the network."""
    samples: BoolArray
    """(samples, edges): some whole networks, from which intervals come."""
    r_hat: FloatArray | None = None
    """For Markov chains, each edge's split R-hat (Gelman and Rubin 1992), which is near 1 once the chains agree."""

    @property
    def unsettled(self) -> int:
        """The number of edges on which the chains still disagree."""
        return 0 if self.r_hat is None else int(np.sum(self.r_hat > SETTLED_R_HAT))
