import numpy as np
import pytest

from napari_qpai.devices.scanner import Scanner


@pytest.fixture
def beam():
    """A scanner with one light. By default, a pencil beam into the middle of the top face."""

    def beam(size_mm=0, shape="rectangle", origin="top", **light):
        return Scanner(origin=origin, lights=[{"shape": shape, "size_mm": size_mm, **light}])

    return beam


@pytest.fixture
def centres_mm():
    """Each voxel's z, y and x, from a scanner's origin."""

    def centres(medium, scanner):
        return ((np.indices(medium.shape).T + 0.5) * medium.spacing_mm - medium.origin_mm(scanner)).T

    return centres
