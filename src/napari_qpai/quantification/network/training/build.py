"""From nothing to the shipped model. Every stage keeps its work in a folder, and resumes from there."""

import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch

from napari_qpai.core.files import atomic_path
from napari_qpai.core.model_file import write_model_file
from napari_qpai.core.progress import Progress, part
from napari_qpai.learning.export import export
from napari_qpai.learning.runtime import Network
from napari_qpai.quantification.network.inputs import CHANNELS, FEATURES
from napari_qpai.quantification.network.model import Model, NetworkHeader
from napari_qpai.quantification.network.outputs import Outputs
from napari_qpai.quantification.network.training.cases import cases_of
from napari_qpai.quantification.network.training.error_fit import fit_errors
from napari_qpai.quantification.network.training.examples import scans_of
from napari_qpai.quantification.network.training.fit import Trainer, batches
from napari_qpai.quantification.network.training.unet import UNet
from napari_qpai.simulation.cohorts.cohort import Cohort, random_cohort, unfamiliar_cohort

FIRST_HELD_OUT = 1_000_000  # seed
WARM_UP, COOL_DOWN = 100, 0.45  # steps, and a share of them
EARLIER = 0.71  # of the steps. The last weights are averaged with those from then, which have learnt less by heart.
SAVE_EVERY = 20  # pools of batches


def build_network(
    folder: Path, path: Path, cohorts: int, steps: int, held_out: int, progress: Progress
) -> NetworkHeader:
    """`held_out` cohorts set the errors' scale: a third of them of kinds that training never saw."""
    scans = []
    for seed in range(cohorts):
        progress(0.3 * seed / cohorts, "Simulating cohorts")
        scans += scans_of(
            kept(folder / f"{seed}.pickle", partial(random_cohort, seed)), np.random.default_rng([seed, 1])
        )

    trainer, checkpoint = Trainer(), folder / "checkpoint.pt"
    if checkpoint.exists():
        trainer.load_state_dict(torch.load(checkpoint))
    rng = np.random.default_rng(trainer.steps)
    while trainer.steps < steps:
        part(progress, 0.3, 0.95)(trainer.steps / steps, "Training")
        for batch in (batch for _ in range(SAVE_EVERY) for batch in batches(scans, rng)):
            trainer.step(
                batch, min(1, (trainer.steps + 1) / WARM_UP, max((1 - trainer.steps / steps) / COOL_DOWN, 0.02))
            )
        with atomic_path(checkpoint) as unfinished:
            torch.save(trainer.state_dict(), unfinished)
        if trainer.steps <= EARLIER * steps or not (folder / "earlier.pt").exists():
            torch.save(trainer.average.state_dict(), folder / "earlier.pt")
    for weight, earlier in zip(trainer.average.parameters(), torch.load(folder / "earlier.pt").values(), strict=True):
        weight.detach().lerp_(earlier, 0.5)
    progress(0.95, "Fitting the errors")
    return write_network(trainer.average, folder, path, cohorts, trainer.steps, held_out)


def write_network(network: UNet, folder: Path, path: Path, cohorts: int, steps: int, held_out: int) -> NetworkHeader:
    examples = {"channels": np.zeros((1, len(CHANNELS), 48, 64)), "features": np.zeros((1, len(FEATURES)))}
    graph = export(network, examples, {"channels": (2, 3)})
    header = NetworkHeader(channels=CHANNELS, features=FEATURES, outputs=Outputs._fields, cohorts=cohorts, steps=steps)
    unseen = (
        kept(folder / f"{seed}.held-out", partial(random_cohort if seed % 3 else unfamiliar_cohort, seed))
        for seed in range(FIRST_HELD_OUT, FIRST_HELD_OUT + held_out)
    )
    # A cohort's scans are much alike, so every third one will do.
    cases = (case for cohort in unseen for case in list(cases_of(cohort))[::3])
    header = fit_errors(Model(header, Network(graph)), cases)
    write_model_file(path, header, {"graph": np.frombuffer(graph, np.uint8)})
    return header


def kept(path: Path, simulate: Callable[[], Cohort]) -> Cohort:
    """These pickles are this command's own scratch files."""
    if not path.exists():
        with atomic_path(path) as unfinished:
            unfinished.write_bytes(pickle.dumps(simulate()))
    return pickle.loads(path.read_bytes())
