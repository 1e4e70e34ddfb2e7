"""Unscattered light, and the source that it gives the diffusion equation, by marching rays through cells."""

import math

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.threads import kernel

FAINTEST_RAY = 2e-3


@kernel(fastmath=True)
def march(
    rays: FloatArray, edges: FloatArray, absorption: FloatArray, reduced: FloatArray, g: float
) -> tuple[FloatArray, FloatArray]:
    """Each cell's weighted track length, and the weight scattered in it. Lengths are in mm, coefficients in 1/mm.

    In the delta-Eddington approximation a share g² of scattering goes straight on. The rest still leans
    forwards, which acts as if its source lay g* / (μa + μs′) further along the ray, with g* = g / (1 + g).
    """
    shape = absorption.shape
    strides = (shape[1] * shape[2], shape[2], 1)
    absorption, reduced = absorption.ravel(), reduced.ravel()
    track, source = np.zeros(absorption.size), np.zeros(absorption.size)
    cell, exits = np.empty(3, np.int64), np.empty(3)
    for ray in rays:
        flat = 0
        for k in range(3):
            cell[k] = min(max(np.searchsorted(edges[k, : shape[k] + 1], ray[k]) - 1, 0), shape[k] - 1)
            exits[k] = (edges[k, cell[k] + (ray[3 + k] > 0)] - ray[k]) / ray[3 + k] if abs(ray[3 + k]) > 1e-9 else 1e30
            flat += cell[k] * strides[k]
        weight, distance = 1.0, 0.0
        while weight > 0:
            axis = 0 if exits[0] <= min(exits[1], exits[2]) else 1 if exits[1] <= exits[2] else 2
            length = max(exits[axis] - distance, 0.0)
            scattering = reduced[flat] * (1 + g)
            attenuation = absorption[flat] + scattering + 1e-6
            if scattering == 0 and attenuation * length < 1e-3:  # clear water, where rays spend most of their way
                left, path = 1 - attenuation * length, weight * length
            else:
                left = math.exp(-attenuation * length)
                path = weight * (1 - left) / attenuation
            if scattering > 0 and weight * left < FAINTEST_RAY:
                path, left = weight / attenuation, 0.0
            track[flat] += path
            if scattering > 0 and left < 1 - 1e-6:
                free_path = 1 / (absorption[flat] + reduced[flat])
                centroid = distance + 1 / attenuation - length * left / (1 - left) + free_path * g / (1 + g)
                scattered = path * scattering
                source[flat] += scattered
                for k in range(3):  # move a share to the neighbour, so that the source has that centroid
                    low, high = edges[k, cell[k]], edges[k, cell[k] + 1]
                    offset = ray[k] + centroid * ray[3 + k] - (low + high) / 2
                    side = 1 if offset > 0 else -1
                    beside = cell[k] + side
                    if 0 <= beside < shape[k] and reduced[flat + side * strides[k]] > 0:
                        moved = scattered * 2 * abs(offset / (edges[k, beside] + edges[k, beside + 1] - low - high))
                        source[flat + side * strides[k]] += moved
                    else:  # towards the extrapolated boundary, where light is lost
                        moved = scattered * abs(offset) / ((high - low) / 2 + 2 / 3 * free_path)
                    source[flat] -= moved
            weight *= left
            distance += length
            side = 1 if ray[3 + axis] > 0 else -1
            cell[axis] += side
            flat += side * strides[axis]
            if not 0 <= cell[axis] < shape[axis]:
                break
            exits[axis] = (edges[axis, cell[axis] + (side > 0)] - ray[axis]) / ray[3 + axis]
    return track.reshape(shape), source.reshape(shape)
