"""The links of the chain from tissue to image.

    absorption ──light──▶ initial pressure ──sound──▶ time series ──reconstruction──▶ image

Simulation runs the chain forwards, calibration fits its parameters, and estimation inverts it.
"""

from typing import Protocol

from napari_qpai.core.arrays import Array


class Operator(Protocol):
    """A linear map A with its transpose, so that ⟨A x, y⟩ = ⟨x, Aᵀ y⟩."""

    def forward(self, x: Array, /) -> Array: ...

    def adjoint(self, y: Array, /) -> Array: ...
