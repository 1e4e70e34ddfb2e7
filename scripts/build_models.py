"""Rebuild the shipped quantification models and the sample scan: about 30 minutes on 2 cores. It resumes if stopped.

python scripts/build_models.py FOLDER [NAME ...]

FOLDER keeps the simulated scans. NAME is a key of MODELS, or "sample". Without one, everything is rebuilt.
"""

import sys
from itertools import zip_longest
from pathlib import Path

from napari_qpai import load_device
from napari_qpai.cli.progress import progress_bar
from napari_qpai.io.truth import write_labelled
from napari_qpai.quantification.models import MODELS as SHIPPED
from napari_qpai.quantification.settings import TrainSettings
from napari_qpai.simulation.scans import simulate_scan
from napari_qpai.workflows.evaluate import scores_text
from napari_qpai.workflows.sample import SAMPLE_DEVICE
from napari_qpai.workflows.simulate import SimulateSettings, simulate
from napari_qpai.workflows.train import train

VARIED = load_device("wide-field").but(simulator={"anatomy": {"variety": 0.3}})
# The scans of each model. A swept probe's slices share their photons, so the paper's forests need more of them.
MODELS = {
    "swept-probe.paper": {"paper": ("swept-probe", SimulateSettings(scans=132, quality=2))},
    "any.default": {
        "wide-field": (VARIED, SimulateSettings(scans=26, quality=0.5)),
        "swept-probe": ("swept-probe", SimulateSettings(scans=16, quality=0.5)),
        "msot-ring": ("msot-ring", SimulateSettings(scans=12, quality=0.3)),
        "any": ("any", SimulateSettings(scans=30, quality=0.25)),
    },
}
SAMPLE = Path(__file__).parents[1] / "sample_data" / "sample.tif"
SAMPLE_SEED = 2


def build(name, folder):
    if name == "sample":
        write_labelled(SAMPLE, simulate_scan(load_device(SAMPLE_DEVICE), SAMPLE_SEED, quality=4), overwrite=True)
        return
    device, method = name.split(".")
    model = folder / f"{name}.npz"
    with progress_bar() as progress:
        sets = [simulate(of, folder / key, settings, progress=progress) for key, (of, settings) in MODELS[name].items()]
        cases = [case for group in zip_longest(*sets) for case in group if case]
        header = train(device, model, TrainSettings(method=method), data=cases, overwrite=True, progress=progress)
    (SHIPPED / model.name).write_bytes(model.read_bytes())
    print(name, scores_text(header.scores), sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for name in sys.argv[2:] or [*MODELS, "sample"]:
        build(name, Path(sys.argv[1]))
