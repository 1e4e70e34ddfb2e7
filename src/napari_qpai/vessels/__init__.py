"""Vessel networks with a probability on every edge."""
