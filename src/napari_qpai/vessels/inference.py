"""The library's verb for vessel networks."""

from dataclasses import replace

import numpy as np

from napari_qpai.core.arrays import Array, BoolArray
from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Progress, part, silent
from napari_qpai.core.volume import Volume
from napari_qpai.vessels.connectivity import components
from napari_qpai.vessels.energy import Energy, energy_of, greedy_state
from napari_qpai.vessels.graph import ACCEPTED, UNDECIDED, HypothesisGraph
from napari_qpai.vessels.hypotheses import build_graph
from napari_qpai.vessels.junctions import with_junction_radii
from napari_qpai.vessels.network import Network
from napari_qpai.vessels.settings import NetworkSettings
from napari_qpai.vessels.solvers.exact import exact_posterior
from napari_qpai.vessels.solvers.gibbs import sample_chains
from napari_qpai.vessels.solvers.map_solver import solve_map
from napari_qpai.vessels.solvers.perturbation import sample_perturbed
from napari_qpai.vessels.solvers.posterior import Posterior

LIKELY = 0.9


def infer_network(
    source: Volume | Array | HypothesisGraph,
    settings: NetworkSettings | None = None,
    *,
    mask: BoolArray | None = None,
    progress: Progress = silent,
) -> Network:
    """The most probable vessel network of an image, a binary mask or a hypothesis graph, and each edge's marginal.

    A bare array is measured in pixels. `mask` limits where in an image vessels are looked for.
    """
    settings, notes = settings or NetworkSettings(), []
    if isinstance(source, HypothesisGraph):
        if mask is not None:
            raise QpaiError("A mask applies to an image, not to a graph.")
        graph = source
    else:
        volume = _as_volume(source)
        graph, found = build_graph(volume, mask, settings, part(progress, 0, 0.5))
        graph, notes, progress = replace(graph, source=volume.source), list(found), part(progress, 0.5, 1)
    loops = graph.loops if settings.loops is None else settings.loops
    graph = replace(graph, costs=settings.costs(graph.costs), loops=loops)
    energy, free = energy_of(graph), graph.decided == UNDECIDED
    start = feasible_start(graph, energy)
    posterior = sample_posterior(energy, start, free, settings, part(progress, 0, 0.6))
    best = solve_map(
        energy, start, free, gap=settings.gap, time_limit_s=settings.time_limit_s, progress=part(progress, 0.6, 1)
    )
    if not isinstance(source, HypothesisGraph):
        graph = with_junction_radii(graph, best.state)
    if best.state.sum() < 3:
        notes.append("Hardly any vessel was found." if best.state.any() else "No vessels were found.")
    tree = components(graph.ends, best.state, len(graph.names))[graph.ends]
    cut = np.sum((graph.probability > LIKELY) & free & ~best.state & (tree[:, 0] == tree[:, 1]))
    if cut and not loops:
        notes.append(f"Loops are cut at {cut:,} likely edge{'s' * int(cut > 1)}. To keep them, run with --loops.")
    if best.gap > settings.gap + 1e-6:
        notes.append(f"The search stopped at its time limit, proven within {best.gap:.1%} of the best energy.")
    if posterior.unsettled:
        notes.append(f"The chains disagree on {posterior.unsettled:,} of {len(free):,} edges. Take more samples.")
    return Network(graph, best, posterior, settings, tuple(notes))


def feasible_start(graph: HypothesisGraph, energy: Energy) -> BoolArray:
    """A network that holds to the user's decisions."""
    accepted = graph.decided == ACCEPTED
    state = greedy_state(energy, accepted, graph.decided == UNDECIDED)
    if (accepted & ~state).any():
        raise QpaiError("The accepted edges would form a loop, or four would meet. Reject one, or allow loops.")
    return state


def sample_posterior(
    energy: Energy, start: BoolArray, free: BoolArray, settings: NetworkSettings, progress: Progress = silent
) -> Posterior:
    rng, samples = np.random.default_rng(settings.seed), settings.samples
    if settings.sampler == "exact" or not free.any():
        return exact_posterior(energy, start, free, rng, progress)
    if settings.sampler == "perturbation":
        return sample_perturbed(
            energy, start, free, samples, rng, gap=settings.gap, time_limit_s=settings.time_limit_s, progress=progress
        )
    return sample_chains(energy, start, free, samples, rng, blocks=settings.sampler == "gibbs", progress=progress)


def _as_volume(source: Volume | Array) -> Volume:
    if isinstance(source, Volume):
        return source
    image = np.asarray(source)
    if image.ndim not in (2, 3) or image.dtype.kind not in "biuf" or not image.size:
        raise QpaiError(f"Vessels need a 2D or 3D array of numbers, not {image.dtype} of shape {image.shape}.")
    return Volume(image, "zyx" if image.ndim == 3 else "zx", (None,) * image.ndim, name="The image")
