"""Whole jobs, which the viewer and the command line both call."""
