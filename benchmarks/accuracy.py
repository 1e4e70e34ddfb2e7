"""The default method on simulated scans that no model has seen, as a Markdown table.

python benchmarks/accuracy.py FOLDER [COLUMN ...]    FOLDER keeps the scans
"""

import sys
from pathlib import Path

from napari_qpai import QuantifySettings
from napari_qpai.workflows.evaluate import evaluate
from napari_qpai.workflows.simulate import SimulateSettings, simulate

UNSEEN_SEED = 1
COLUMNS = {
    "swept-probe": ("swept-probe", QuantifySettings()),
    "wide-field": ("wide-field", QuantifySettings()),
    "msot-ring": ("msot-ring", QuantifySettings()),
    "new scanners": ("any", QuantifySettings()),
    "wide-field, gain unknown": ("wide-field", QuantifySettings(background_absorption_per_cm=0.1)),
}


def unseen_scans(folder, device, count=6):
    settings = SimulateSettings(scans=count, seed=UNSEEN_SEED, quality=0.5)
    return simulate(device, Path(folder) / device, settings)


if __name__ == "__main__":
    scores = {}
    for name in sys.argv[2:] or COLUMNS:
        device, settings = COLUMNS[name]
        scores[name] = evaluate(unseen_scans(sys.argv[1], device), settings).scores
    print("| Median, % |", " | ".join(scores), "|\n|" + "---|" * (1 + len(scores)))
    for row in dict.fromkeys(key for column in scores.values() for key in column):
        print(
            "|", " | ".join([row, *(f"{column[row]:.1f}" if row in column else "" for column in scores.values())]), "|"
        )
