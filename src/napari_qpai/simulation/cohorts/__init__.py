"""Cohorts: a random scanner, its calibration phantom, a few subjects, and the images that software makes of them."""
