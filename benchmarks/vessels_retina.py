"""Centreline F1 on fundus photographs, such as those of CHASE_DB1. Give each image, followed by its vessel labels.

Also whether a photograph's intervals hold the statistics of the network that is traced from its labels.
"""

import argparse
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from scipy import ndimage
from skimage.morphology import skeletonize
from vessels_cache import CACHE_HELP, cached
from vessels_coverage import report

from napari_qpai import infer_network
from napari_qpai.vessels.drawing import draw_paths
from napari_qpai.vessels.intervals import intervals
from napari_qpai.vessels.measures import Statistics, measure
from napari_qpai.vessels.settings import NetworkSettings

BLACK, RIM_PX, TOLERANCE_PX = 15, 10, 3


def share_near(pixels, others):
    return np.mean(ndimage.distance_transform_edt(~others)[pixels] <= TOLERANCE_PX)


def solve(image, labels):
    """The networks of the photograph and of its labels, and the precision and recall of the first."""
    colour, vessels = iio.imread(image), iio.imread(labels) > 0
    view = ndimage.binary_erosion(ndimage.binary_fill_holes(colour.max(-1) > BLACK), iterations=RIM_PX)
    network = infer_network(colour[..., 1], NetworkSettings(dark=True), mask=view)
    found, true = skeletonize(draw_paths(network.graph, network.in_map)) & view, skeletonize(vessels) & view
    return network, infer_network(vessels, mask=view), share_near(found, true), share_near(true, found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--cache", type=Path, help=CACHE_HELP)
    options, scores, rows, ratios = parser.parse_args(), [], [], []
    for image, labels in zip(options.files[::2], options.files[1::2], strict=True):
        network, labelled, precision, recall = cached(options.cache, (image.name, labels.name), solve, image, labels)
        scores.append((precision, recall, 2 * precision * recall / (precision + recall)))
        truth = measure(labelled.graph, labelled.in_map)
        rows.append([truth, *intervals(network).T[::2]])
        ratios.append(np.divide(measure(network.graph, network.in_map), truth))
    for name, column in zip(("Precision", "Recall", "F1"), np.transpose(scores), strict=True):
        print(f"{name}: mean {column.mean():.3f}, from {column.min():.3f} to {column.max():.3f}")
    print(f"| Coverage in % (median width) | Cases | {' | '.join(Statistics._fields)} |\n{'|---' * 7}|")
    report("Photographs", rows)
    print(f"| Found over labelled, median | | {' | '.join(f'{r:.2f}' for r in np.median(ratios, axis=0))} |")


if __name__ == "__main__":
    main()
