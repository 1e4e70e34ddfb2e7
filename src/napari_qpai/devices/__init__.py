"""A scanner, its calibration, the tissue that it expects, and the settings that simulate it."""
