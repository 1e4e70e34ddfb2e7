import os

import numpy as np
import pytest
import torch
from scipy import ndimage

from napari_qpai.learning.export import export
from napari_qpai.learning.runtime import Network


class Filter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.taps = torch.nn.Parameter(torch.arange(9.0))

    def forward(self, image, gain):
        return gain * torch.conv2d(image, self.taps.reshape(1, 1, 3, 3), padding=1), -image


@pytest.mark.parametrize("own_weights", [True, False])
def test_an_exported_filter_equals_scipys_at_another_size(own_weights, capfd):
    examples = {"image": np.zeros((1, 1, 4, 6)), "gain": np.ones(1)}
    graph = export(Filter(), examples, {"image": (2, 3)}, weights=own_weights)
    assert b".py" not in graph
    capfd.readouterr()
    image, taps = np.random.default_rng(0).normal(size=(7, 5)), np.arange(9) if own_weights else np.arange(9, 0, -1)
    network = Network(graph, None if own_weights else {"taps": taps})
    filtered, negative = network(image=image[None, None], gain=np.array([2]))
    assert filtered[0, 0] == pytest.approx(2 * ndimage.correlate(image, taps.reshape(3, 3), mode="constant"), abs=1e-4)
    assert negative[0, 0] == pytest.approx(-image)
    assert capfd.readouterr() == ("", "")
    assert "ORT_DISABLE_TELEMETRY" in os.environ
