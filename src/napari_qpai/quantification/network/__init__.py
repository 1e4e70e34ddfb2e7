"""The estimator for reconstructed images: calibration and a typical fluence in front, and a U-Net behind."""
