"""The estimator for scans that are nearly initial pressure: light transport is fitted, and trees state the error."""
