"""A network's tables: its edges, its branches, and its statistics with their intervals."""

import numpy as np
import pandas as pd

from napari_qpai.core.arrays import BoolArray
from napari_qpai.core.progress import Progress, silent
from napari_qpai.io.network_graphml import DECISIONS
from napari_qpai.vessels.intervals import intervals
from napari_qpai.vessels.measures import Statistics, branches, measure
from napari_qpai.vessels.network import Network

LENGTHS = ("total_length", "mean_radius")


def unit_of(network: Network) -> str:
    return network.graph.paths.unit if network.graph.paths else ""


def edge_table(network: Network, kept: BoolArray) -> pd.DataFrame:
    graph, names = network.graph, np.array(network.graph.names, object)
    columns = {
        "edge": np.arange(len(kept)),
        "source": names[graph.ends[:, 0]],
        "target": names[graph.ends[:, 1]],
        "probability": graph.probability,
        "marginal": network.marginal,
        "in_map": network.in_map.astype(int),
        "kept": kept.astype(int),
        "branch": branches(graph, kept).label,
        "decision": [DECISIONS[code] for code in graph.decided.tolist()],
    }
    if network.posterior.r_hat is not None:
        columns["r_hat"] = network.posterior.r_hat.round(4)
    if graph.paths:
        columns |= {"length": graph.paths.length, "radius": graph.paths.radius, "unit": graph.paths.unit}
    return pd.DataFrame(columns)


def branch_table(network: Network, kept: BoolArray) -> pd.DataFrame:
    """`branch` is the label in branches.tif. `unbroken` is the share of the samples that hold all of its edges."""
    found, samples = branches(network.graph, kept), network.posterior.samples
    count = len(found.length)
    weakest, unbroken = np.ones(count + 1), np.zeros(count + 1)
    np.minimum.at(weakest, found.label, network.marginal)
    for sample in samples:
        unbroken += np.bincount(found.label[~sample], minlength=count + 1) == 0
    return pd.DataFrame(
        {
            "branch": np.arange(1, count + 1),
            "edges": np.bincount(found.label, minlength=count + 1)[1:],
            "length": found.length,
            "radius": found.radius,
            "unit": unit_of(network),
            "tortuosity": found.length / np.where(found.chord > 0, found.chord, np.nan),
            "lowest_marginal": weakest[1:],
            "unbroken": unbroken[1:] / len(samples),
        }
    )


def statistics_table(network: Network, kept: BoolArray, progress: Progress = silent) -> pd.DataFrame:
    """Of the kept edges, of the MAP network, the samples' median, and the 95% interval."""
    low, median, high = intervals(network, progress).T
    return pd.DataFrame(
        {
            "statistic": Statistics._fields,
            "unit": [unit_of(network) * (name in LENGTHS) for name in Statistics._fields],
            "kept": measure(network.graph, kept),
            "map": measure(network.graph, network.in_map),
            "median": median,
            "low": low,
            "high": high,
        }
    )


def interval_title(network: Network) -> str:
    return "95% interval" if network.graph.tracing else "95% of samples"


def number_text(value: float) -> str:
    return "–" if np.isnan(value) else f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def search_summary(network: Network) -> str:
    proof = "proven best" if network.best.gap == 0 else f"proven within {network.best.gap:.2%} of the best"
    counts = f"{network.in_map.sum():,} of {len(network.in_map):,} edges, {len(network.doubtful()):,} in doubt"
    return f"{counts}. Energy {network.best.energy:,.1f}" + f", {proof}" * bool(np.isfinite(network.best.gap)) + "."


def summary(network: Network, statistics: pd.DataFrame) -> str:
    lines, title = [search_summary(network)], interval_title(network)
    for name, unit, kept, _, _, low, high in statistics.dropna(subset="kept").itertuples(index=False):
        value = f"{number_text(kept)} {unit}"
        lines.append(f"  {name.replace('_', ' '):14} {value:12} {title}: {number_text(low)} to {number_text(high)}")
    return "\n".join([*lines, *(f"Note: {note}" for note in network.notes)])
