"""Centreline F1 on fundus photographs, such as those of CHASE_DB1. Give each image, followed by its vessel labels."""

import argparse
import time

import imageio.v3 as iio
import numpy as np
from scipy import ndimage
from skimage.morphology import skeletonize

from napari_qpai import infer_network
from napari_qpai.vessels.drawing import draw_paths
from napari_qpai.vessels.settings import NetworkSettings

BLACK, RIM_PX, TOLERANCE_PX = 15, 10, 3


def share_near(pixels, others):
    return np.mean(ndimage.distance_transform_edt(~others)[pixels] <= TOLERANCE_PX)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    files, rows = parser.parse_args().files, []
    for image, labels in zip(files[::2], files[1::2], strict=True):
        colour = iio.imread(image)
        view = ndimage.binary_erosion(ndimage.binary_fill_holes(colour.max(-1) > BLACK), iterations=RIM_PX)
        began = time.process_time()
        network = infer_network(colour[..., 1], NetworkSettings(dark=True), mask=view)
        seconds = time.process_time() - began
        found = skeletonize(draw_paths(network.graph, network.in_map)) & view
        true = skeletonize(iio.imread(labels) > 0) & view
        precision, recall = share_near(found, true), share_near(true, found)
        rows.append((precision, recall, 2 * precision * recall / (precision + recall), seconds))
    for name, column in zip(("Precision", "Recall", "F1", "CPU s"), np.transpose(rows), strict=True):
        print(f"{name}: mean {column.mean():.3f}, from {column.min():.3f} to {column.max():.3f}")
