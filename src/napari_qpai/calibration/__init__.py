"""Fitting the chain from tissue to image to a scan of a known phantom."""
