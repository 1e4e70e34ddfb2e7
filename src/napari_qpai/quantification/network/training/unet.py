"""A residual U-Net, modulated by what is known of the scan (Ronneberger et al. 2015; Perez et al. 2018)."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_qpai.quantification.network.inputs import CHANNELS, FEATURES
from napari_qpai.quantification.network.outputs import Outputs

WIDTHS = (24, 48, 80, 96)  # at 1/2, 1/4, 1/8 and 1/16 of the resolution
BLOCKS = ((1, 1), (1, 1), (1, 2), (1, 1))  # on the way down, and up
CONTEXT, PIXEL_WIDTH, HEAD_WIDTH = 96, 20, 64
TISSUE, FLUENCE = map(CHANNELS.index, ("tissue", "fluence"))
APPARENT, NEAR, WIDE, SLOPE = map(CHANNELS.index, ("apparent", "share_near", "share_wide", "slope"))


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1, bias=False) for _ in range(2))
        self.modulation = nn.Linear(CONTEXT, 2 * width)
        for zero in (self.second.weight, self.modulation.weight, self.modulation.bias):
            nn.init.zeros_(zero)

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        scale, shift = self.modulation(context)[..., None, None].chunk(2, 1)
        normalised = functional.layer_norm(self.first(x).movedim(1, -1), x.shape[1:2]).movedim(-1, 1)
        return x + self.second(torch.addcmul(shift, normalised, 1 + scale).relu_())


class UNet(nn.Module):
    """Sides must be multiples of 16. Gives `Outputs` on the last axis, and the log of the true over the given gain."""

    def __init__(self) -> None:
        super().__init__()
        self.encode = _perceptron(len(FEATURES), CONTEXT, CONTEXT)
        self.survey = _perceptron(CONTEXT + sum(WIDTHS[1:]), 2 * CONTEXT, CONTEXT)
        self.stem = nn.Conv2d(len(CHANNELS), WIDTHS[0], 4, 2, 1)
        self.before, self.after = (
            nn.ModuleList(
                nn.ModuleList(Block(width) for _ in range(count)) for width, count in zip(WIDTHS, counts, strict=True)
            )
            for counts in zip(*BLOCKS, strict=True)
        )
        pairs = list(pairwise(WIDTHS))
        self.down = nn.ModuleList(nn.Conv2d(fine, coarse, 2, 2) for fine, coarse in pairs)
        self.up = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairs)
        self.to_pixels = nn.Linear(WIDTHS[0], 4 * PIXEL_WIDTH)
        self.head = _perceptron(PIXEL_WIDTH + len(CHANNELS), HEAD_WIDTH, len(Outputs._fields) + 4)
        self.gain = nn.Linear(CONTEXT, 1)
        nn.init.zeros_(self.head[-1].weight)

    def forward(self, channels: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        x, gain = self.trunk(channels, features)
        pixels = functional.pixel_shuffle(self.to_pixels(x.movedim(1, -1)).movedim(-1, 1), 2)
        return self.outputs(pixels.movedim(1, -1), channels.movedim(1, -1)), gain

    def at(self, channels: Tensor, features: Tensor, z: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        """Only at these (plane, sample) pixels, which is all that training needs."""
        trunk, gain = self.trunk(channels, features)
        plane = torch.arange(len(z))[:, None]
        cells = trunk.movedim(1, -1).flatten(0, 2)
        index = (plane * trunk.shape[2] + z // 2) * trunk.shape[3] + x // 2
        four = self.to_pixels(cells.index_select(0, index.ravel())).view(*z.shape, PIXEL_WIDTH, 4)
        own = four.gather(-1, (2 * (z % 2) + x % 2)[..., None, None].expand(-1, -1, PIXEL_WIDTH, 1))[..., 0]
        return self.outputs(own, channels[plane, :, z, x]), gain

    def trunk(self, channels: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        context, x = self.encode(features), self.stem(channels)
        # The whole plane is surveyed where there is tissue and light, so that empty margins change nothing.
        lit = functional.avg_pool2d(channels[:, TISSUE : TISSUE + 1] * torch.exp(channels[:, FLUENCE : FLUENCE + 1]), 2)
        skips, means = [], []
        for level, blocks in enumerate(self.before):
            if level:
                x, lit = self.down[level - 1](x), functional.avg_pool2d(lit, 2)
            for block in blocks:
                x = block(x, context)
            skips.append(x)
            if level:
                means.append((x.relu() * lit).sum((2, 3)) / (lit.sum((2, 3)) + 1e-6))
        context = context + self.survey(torch.cat([context, *means], 1))
        for level in reversed(range(len(WIDTHS))):
            if level < len(self.up):
                x = skips[level] + functional.interpolate(self.up[level](x), scale_factor=2, mode="bilinear")
            for block in self.after[level]:
                x = block(x, context)
        return x, self.gain(context)[:, 0]

    def outputs(self, pixels: Tensor, channels: Tensor) -> Tensor:
        """The estimates are the measurements, in the shares that the network chooses, plus its corrections."""
        *values, direct, near, wide, tilted = self.head(torch.cat([pixels, channels], -1)).unbind(-1)
        found = Outputs(*values)
        share = (found.blood_share + near * channels[..., NEAR] + wide * channels[..., WIDE]) / 3
        found = found._replace(
            log_absorption=found.log_absorption + 2 * direct * channels[..., APPARENT],
            blood_share=share,
            share=share + found.share / 5,
            slope=(found.slope + tilted * channels[..., SLOPE]) / 20,
            fluence_share=found.fluence_share / 3,
            error=found.error - 1.5,
            so2_error=found.so2_error - 2.5,
            noise_error=found.noise_error - 3,
        )
        return torch.stack(found, -1)


def _perceptron(*widths: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(*widths[:2]), nn.SiLU(), nn.Linear(*widths[1:]))
