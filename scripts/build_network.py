"""Rebuild the network for reconstructed images: about 80 minutes on 2 cores. It resumes if stopped.

python scripts/build_network.py FOLDER

FOLDER keeps the simulated cohorts, about 6 GB. It needs the train extra, and 6 GB of memory.
"""

import sys
from pathlib import Path

from napari_qpai.cli.progress import progress_bar
from napari_qpai.quantification.models import NETWORK
from napari_qpai.quantification.network.training.build import build_network

COHORTS, STEPS, HELD_OUT = 520, 8160, 36

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with progress_bar() as progress:
        print(build_network(Path(sys.argv[1]), NETWORK, COHORTS, STEPS, HELD_OUT, progress))
