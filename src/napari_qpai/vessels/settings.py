"""The choices that a user makes for a vessel network."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat

from napari_qpai.core.settings import Settings

MAX_COST = 20
Cost = Annotated[float, Field(ge=-MAX_COST, le=MAX_COST)]
RootCost = Annotated[float, Field(ge=0, le=MAX_COST)]
Sampler = Literal["gibbs", "metropolis", "perturbation", "exact"]


class Costs(Settings):
    """What each event adds to the energy, in units of log odds."""

    root: RootCost = 1
    terminal: Cost = 1
    bifurcation: Cost = 1
    edge: Cost = 0
    evidence: Annotated[float, Field(ge=0, le=2)] = 1
    """The weight of the edges' log odds. With `edge`, it takes out what the classifier and the events both know."""


class NetworkSettings(Settings):
    dark: bool = False
    """The vessels are darker than their surroundings."""
    labels: bool | None = None
    """The image is a mask, in which every label is a vessel; or it is grey. Otherwise its values decide."""
    max_radius: PositiveFloat | None = None
    """The radius of the widest vessel, in mm (pixels without a voxel size). Otherwise it is estimated."""
    max_edge_length: PositiveFloat | None = None
    """r_max: the greatest distance between two nodes that an edge may join, in mm (pixels without a voxel size)."""
    model: Path | None = None
    """A model file from qpai train-vessels. Otherwise the shipped one."""
    loops: bool | None = None
    """Allow cycles, for capillary beds and projections. Otherwise as a graph file says, or trees only."""
    root_cost: RootCost | None = None
    """The cost of each separate tree. Otherwise the model's or the graph file's, or 1."""
    terminal_cost: Cost | None = None
    """The cost of each loose end. Otherwise the model's or the graph file's, or 1."""
    bifurcation_cost: Cost | None = None
    """The cost of each branch point. Otherwise the model's or the graph file's, or 1."""
    sampler: Sampler = "gibbs"
    """gibbs: block Gibbs. metropolis and perturbation: Rempfler et al. 2017. exact: enumeration, for small graphs."""
    samples: Annotated[int, Field(ge=8, le=10**7)] = 1000
    """The number of samples. A sample of gibbs or metropolis is one sweep over the edges."""
    gap: Annotated[float, Field(ge=0, le=1)] = 0.01
    """The MAP search of a large graph stops when its energy is proven within this share of the best."""
    time_limit_s: Annotated[float, Field(gt=0, le=10**6)] = 20
    """The MAP search stops after this many seconds, with the best network so far."""
    seed: NonNegativeInt = 0
    """Seeds the samplers."""

    def costs(self, defaults: Costs) -> Costs:
        chosen = {name: getattr(self, f"{name}_cost") for name in ("root", "terminal", "bifurcation")}
        return defaults.model_copy(update={name: cost for name, cost in chosen.items() if cost is not None})


class EdgeSelection(Settings):
    """The edges that are drawn, measured and exported: the viewer's slider."""

    keep: Literal["map", "all"] = "map"
    """Start from the edges of the most probable network, or from all candidates."""
    min_probability: Annotated[float, Field(ge=0, le=1)] = 0
    """Of those, keep the edges whose marginal is at least this."""


class TrainingSettings(Settings):
    steps: Annotated[int, Field(ge=1, le=10**6)] | None = None
    """The regressor's training steps. Otherwise 300 on labels; from scratch, 6000 in 2D and 6500 in 3D."""
    simulated: Annotated[int, Field(ge=4, le=5000)] | None = None
    """The number of simulated images. Otherwise 60 beside labels; from scratch, 2000 in 2D and 1500 in 3D."""
    seed: NonNegativeInt = 0
    """Seeds the simulation and the training."""
