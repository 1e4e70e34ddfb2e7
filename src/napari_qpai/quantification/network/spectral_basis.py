"""Any set of wavelengths as the same three numbers, so that one network serves them all.

    spectrum = mean × (deoxy + oxy_share × (oxy − deoxy) + slope × melanin) + rest

`oxy` and `deoxy` are the haemoglobins' spectra with a mean of 1, and `melanin` is the part of its spectrum that they
cannot give. For pure blood, the oxy share is the part of the mean absorption that oxyhaemoglobin causes.
"""

from collections.abc import Sequence

import numpy as np

from napari_qpai.core.arrays import FloatArray
from napari_qpai.optics import spectra

FEATURES = (
    *("several", "separation", "oxy_over_deoxy", "blood", "water", "wavelength"),
    *("has_slope", "melanin_share", "melanin_slope", "water_share", "water_slope"),
)


class SpectralBasis:
    def __init__(self, wavelengths_nm: Sequence[float]) -> None:
        """One wavelength, or several that separate the haemoglobins. All are within the spectra."""
        blood, count = spectra.haemoglobin_per_cm(wavelengths_nm), len(wavelengths_nm)
        self.blood_per_cm = blood.mean(axis=0)
        oxy, deoxy = (blood / self.blood_per_cm).T
        self._even, contrast = (oxy + deoxy) / 2, oxy - deoxy
        to_share = contrast / max(contrast @ contrast, 1e-9)
        melanin = -np.log(np.divide(wavelengths_nm, spectra.REFERENCE_NM))
        tilt = melanin - melanin.mean()
        slope = tilt - (tilt @ to_share) * contrast
        slope = slope / np.sqrt(np.mean(slope**2)) if slope.std() > 1e-3 else 0 * slope
        self._spectra = np.array([self._even, contrast, slope], np.float32)
        self.contrast = self._spectra[1]
        rows = np.array([to_share, slope / count])
        self._rows = np.vstack([np.full(count, 1 / count), rows - (rows @ self._even)[:, None] / count]).astype(
            np.float32
        )
        water = spectra.water_per_cm(wavelengths_nm)
        self.water_per_cm = water.astype(np.float32)
        self.features = np.array(
            [
                *(count > 1, 3 * contrast.std(), np.log(self.blood_per_cm[0] / self.blood_per_cm[1])),
                *(3 * np.log(self.blood_per_cm.mean() / 4.5), np.log(water.mean() / 0.03), 10 * melanin.mean()),
                *(slope.any(), *(rows @ tilt) * (5, 30), *np.arcsinh((rows @ (water - water.mean())) * (10, 50))),
            ],
            np.float32,
        )

    def components(self, images: FloatArray) -> FloatArray:
        """From (wavelength, ...) to the mean, mean × (oxy share − ½) and mean × slope."""
        return np.tensordot(self._rows, images, 1)

    def images(self, components: FloatArray) -> FloatArray:
        return np.tensordot(self._spectra.T, components, 1)

    def so2(self, oxy_share: FloatArray) -> FloatArray:
        oxy, deoxy = oxy_share / self.blood_per_cm[0].item(), (1 - oxy_share) / self.blood_per_cm[1].item()
        return oxy / (oxy + deoxy)

    def haemoglobin_g_per_l(self, mean_per_cm: FloatArray, so2: FloatArray) -> FloatArray:
        """What is not blood is taken to be tissue of the usual water content."""
        (oxy, deoxy), water = self.blood_per_cm.tolist(), spectra.TISSUE_WATER_SHARE * float(self.water_per_cm.mean())
        return spectra.BLOOD_G_PER_L * ((mean_per_cm - water) / (so2 * oxy + (1 - so2) * deoxy - water)).clip(0)

    def oxy_share(self, so2: FloatArray) -> FloatArray:
        oxy, deoxy = so2 * self.blood_per_cm[0].item(), (1 - so2) * self.blood_per_cm[1].item()
        return oxy / (oxy + deoxy)
