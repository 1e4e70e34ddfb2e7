"""Inference on an energy: the MAP network, exact marginals and the samplers."""
