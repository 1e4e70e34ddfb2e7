"""Write the vessel U-Nets' graphs, which hold no weights. Run this after changing vessels/training/unet.py."""

import numpy as np

from napari_qpai.learning.export import export
from napari_qpai.vessels import convnet
from napari_qpai.vessels.models import load_model
from napari_qpai.vessels.training.unet import UNet

if __name__ == "__main__":
    for ndim in (2, 3):
        image = np.zeros((1, convnet.INPUTS, *[2 * convnet.stride(ndim)] * ndim))
        network, sides = UNet(ndim, load_model(ndim).regressor), tuple(range(2, image.ndim))
        convnet.graph_path(ndim).write_bytes(export(network, {"image": image}, {"image": sides}, weights=False))
