"""Estimates against ground truth."""
