"""What a real reconstruction does to a scan, for testing how the methods bear it."""

from dataclasses import replace

import numpy as np

from napari_qpai.core.volume import Volume


def as_linear_array(scan: Volume, half_angle_rad: float = 0.7, centre_per_mm: float = 0.5) -> Volume:
    """Keep the waves that travel up within an angle, in a band of spatial frequencies as wide as its centre."""
    spacing_mm, axes = scan.known_spacing_mm(), (-len(scan.spatial_axes), -1)
    kz = np.fft.fftfreq(scan.spatial_shape[0], spacing_mm[0]).reshape(-1, *[1] * (len(spacing_mm) - 1))
    kx = np.fft.fftfreq(scan.spatial_shape[-1], spacing_mm[-1])
    band = np.exp(-4 * np.log(2) * (np.hypot(kz, kx) / centre_per_mm - 1) ** 2)
    seen = abs(kx) <= abs(kz) * np.tan(half_angle_rad)
    return replace(
        scan, data=np.fft.ifft2(np.fft.fft2(scan.data, axes=axes) * band * seen, axes=axes).real.astype(np.float32)
    )
