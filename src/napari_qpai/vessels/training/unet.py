"""A small residual U-Net (Ronneberger et al. 2015) in 2D or 3D."""

import torch
from torch import Tensor

from napari_qpai.vessels.convnet import WIDTHS, Weights

CONVOLUTIONS = {2: (torch.conv2d, torch.channels_last), 3: (torch.conv3d, torch.channels_last_3d)}


class UNet(torch.nn.Module):
    """From images to their maps, both (batch, channel, z, [y,] x). Its parameters are a model file's matrices."""

    def __init__(self, ndim: int, weights: Weights) -> None:
        super().__init__()
        self.ndim = ndim
        for name, matrix in weights.items():
            self.register_parameter(name, torch.nn.Parameter(torch.tensor(matrix)))

    def forward(self, image: Tensor) -> Tensor:
        x = self._level(self._convolve(_halve(image), "stem", 3), 0)
        return _double(self._convolve(x.relu(), "head", 1))

    def _level(self, x: Tensor, level: int) -> Tensor:
        x = x + self._convolve(x.relu(), f"before{level}", 3)
        if level + 1 < len(WIDTHS[self.ndim]):
            coarse = self._level(self._convolve(x.relu(), f"down{level}", 2, stride=2), level + 1)
            x = x + _double(self._convolve(coarse.relu(), f"up{level}", 1))
        x = x + self._convolve(x.relu(), f"after{level}", 3)
        return x + self._convolve(x.relu(), f"last{level}", 3)

    def _convolve(self, x: Tensor, name: str, side: int, stride: int = 1) -> Tensor:
        matrix = self.get_parameter(name)
        kernel = matrix[:-1].T.reshape(matrix.shape[1], *[side] * self.ndim, -1).movedim(-1, 1)
        convolve, layout = CONVOLUTIONS[self.ndim]
        x = x.contiguous(memory_format=layout)  # in which PyTorch convolves faster
        return convolve(x, kernel, matrix[-1], stride, padding=(side - 1) // 2)


def _halve(x: Tensor) -> Tensor:
    """Fold each cell of 2 × 2 (× 2) voxels into channels."""
    for axis in reversed(range(2, x.ndim)):
        x = x.unflatten(axis, (-1, 2)).movedim(axis + 1, 1).flatten(1, 2)
    return x


def _double(x: Tensor) -> Tensor:
    """The inverse of `_halve`."""
    for axis in range(2, x.ndim):
        x = x.unflatten(1, (2, -1)).movedim(1, axis + 1).flatten(axis, axis + 1)
    return x
