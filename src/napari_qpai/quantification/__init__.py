"""From a scan to absorption, oxygenation and their confidence."""
