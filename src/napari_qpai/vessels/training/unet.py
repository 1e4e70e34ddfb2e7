"""A small residual U-Net (Ronneberger et al. 2015) in 2D or 3D."""

import torch
from torch import Tensor

from napari_qpai.vessels.convnet import WIDTHS, Weights


class UNet(torch.nn.Module):
    """From images to their maps, both (batch, channel, z, [y,] x). Its parameters are a model file's matrices."""

    def __init__(self, ndim: int, weights: Weights) -> None:
        super().__init__()
        self.ndim = ndim
        for name, matrix in weights.items():
            self.register_parameter(name, torch.nn.Parameter(torch.tensor(matrix)))

    def forward(self, image: Tensor) -> Tensor:
        x = self._level(self._convolve(self._halve(image), "stem", 3), 0)
        return self._double(self._convolve(x.relu(), "head", 1))

    def _level(self, x: Tensor, level: int) -> Tensor:
        x = x + self._convolve(x.relu(), f"before{level}", 3)
        if level + 1 < len(WIDTHS[self.ndim]):
            coarse = self._level(self._convolve(x.relu(), f"down{level}", 2, stride=2), level + 1)
            x = x + self._double(self._convolve(coarse.relu(), f"up{level}", 1))
        x = x + self._convolve(x.relu(), f"after{level}", 3)
        return x + self._convolve(x.relu(), f"last{level}", 3)

    def _convolve(self, x: Tensor, name: str, side: int, stride: int = 1) -> Tensor:
        matrix = self.get_parameter(name)
        kernel = matrix[:-1].T.reshape(matrix.shape[1], *[side] * self.ndim, -1).movedim(-1, 1)
        convolve = torch.conv2d if self.ndim == 2 else torch.conv3d
        return convolve(x, kernel, matrix[-1], stride, padding=(side - 1) // 2)

    def _halve(self, x: Tensor) -> Tensor:
        """Fold each cell of 2 × 2 (× 2) voxels into channels."""
        half = [side // 2 for side in x.shape[2:]]
        cells = x.reshape(*x.shape[:2], *(n for side in half for n in (side, 2)))
        order = 0, *range(3, cells.ndim, 2), 1, *range(2, cells.ndim, 2)
        return cells.permute(order).flatten(1, self.ndim + 1)

    def _double(self, x: Tensor) -> Tensor:
        """The inverse of `_halve`."""
        cells = x.unflatten(1, (*[2] * self.ndim, -1))
        order = 0, self.ndim + 1, *(n for axis in range(1, self.ndim + 1) for n in (self.ndim + 1 + axis, axis))
        return cells.permute(order).reshape(x.shape[0], -1, *(2 * side for side in x.shape[2:]))
