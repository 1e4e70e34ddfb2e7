"""The time of flight from every pixel to every element, as an operator."""

import math

import numpy as np

from napari_qpai.acoustics.geometry import Elements, FieldOfView
from napari_qpai.acoustics.kernels import BLOCK, PIXELS, TILE, Rays, gather, scatter
from napari_qpai.acoustics.speeds import Speeds
from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.progress import Progress, silent
from napari_qpai.core.threads import map_threads

LANES = 8


class Flight:
    """trace(element, t) = Σ pixels: value × directivity × δ(t − time of flight)

    Images are (z, y, x, image) and traces (element, sample, image). δ is linear interpolation.
    """

    def __init__(
        self, field: FieldOfView, elements: Elements, speeds: Speeds, start_us: float, rate_mhz: float, samples: int
    ) -> None:
        self._shape, self._count = field.shape, len(elements)
        self._tiles = (field.shape[1], math.ceil(field.shape[0] / TILE), math.ceil(field.shape[2] / TILE))
        per_mm = 1000 * rate_mhz / speeds.water_m_s
        table = np.column_stack([(elements.positions_mm - field.first_mm) * per_mm, elements.normals])
        table = np.pad(np.pad(table, ((0, 0), (0, 1)), constant_values=1), ((0, -len(table) % BLOCK), (0, 0)))
        lags: FloatArray = np.zeros((1, 1, 1, 1))
        if body := speeds.body:
            planes, rows, columns = self._tiles
            corners = np.moveaxis(np.indices((planes, rows + 1, columns + 1)), 0, -1)[..., [1, 0, 2]]
            corners_mm = field.first_mm + corners.reshape(-1, 3) * (TILE, 1, TILE) * field.spacing_mm
            paths = map_threads(lambda part: body.path_mm(part, elements.positions_mm), np.array_split(corners_mm, 8))
            lags = np.concatenate(list(paths)).reshape(*corners.shape[:3], -1)
            lags *= per_mm * (speeds.water_m_s / body.speed_m_s - 1)
        lags = lags - start_us * rate_mhz
        table, pixel, lags = (np.asarray(a, np.float32) for a in (table, np.multiply(field.spacing_mm, per_mm), lags))
        self._rays = Rays(table, pixel, lags, np.float32(elements.narrowing), samples)

    def blur(self, cycles_per_sample: FloatArray) -> FloatArray:
        """The spectrum of the interpolation, for callers to divide by."""
        return np.sinc(cycles_per_sample) ** 2

    def forward(self, images: FloatArray) -> FloatArray:
        count, (planes, rows, columns) = images.shape[-1], self._tiles
        lanes, width = _lanes(count)
        padded = np.zeros((rows * TILE, planes, columns * TILE, width), np.float32)
        padded[: self._shape[0], :, : self._shape[2], :count] = images
        tiles = padded.reshape(rows, TILE, planes, columns, TILE, width).transpose(2, 0, 3, 1, 4, 5)
        tiles = np.ascontiguousarray(tiles).reshape(*self._tiles, PIXELS, width)
        traces = np.zeros((len(self._rays.elements), self._rays.samples, width), np.float32)
        list(map_threads(lambda first: scatter(self._rays, tiles, traces, first, lanes), range(0, len(traces), BLOCK)))
        return traces[: self._count, :, :count]

    def adjoint(self, traces: FloatArray, progress: Progress = silent) -> FloatArray:
        count, (planes, rows, _) = traces.shape[-1], self._tiles
        lanes, width = _lanes(count)
        padded = np.zeros((len(self._rays.elements), self._rays.samples, width), np.float32)
        padded[: self._count, :, :count] = traces
        tiles = np.zeros((*self._tiles, PIXELS, width), np.float32)
        jobs = map_threads(lambda at: gather(self._rays, padded, tiles, at[0], at[1], lanes), np.ndindex(planes, rows))
        for done, _row in enumerate(jobs, 1):
            progress(done / (planes * rows), "Back-projecting")
        images = tiles.reshape(*self._tiles, TILE, TILE, width).transpose(1, 3, 0, 2, 4, 5)
        return images.reshape(rows * TILE, planes, -1, width)[: self._shape[0], :, : self._shape[2], :count]


def _lanes(images: int) -> tuple[tuple[int, ...], int]:
    """The kernels' `lanes`, and the number of images that fills them."""
    count = 1 if images == 1 else LANES
    return (0,) * count, images + -images % count
