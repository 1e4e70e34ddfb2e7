"""Random phantoms and the scans that a device would take of them."""
