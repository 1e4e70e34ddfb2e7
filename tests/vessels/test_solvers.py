import time
from dataclasses import replace

import numpy as np
import pytest

from napari_qpai import Cancelled, QpaiError, infer_network
from napari_qpai.core import threads
from napari_qpai.evaluation import network_samplers
from napari_qpai.vessels.editing import decide
from napari_qpai.vessels.energy import energy_of
from napari_qpai.vessels.graph import HypothesisGraph
from napari_qpai.vessels.settings import Costs, NetworkSettings
from napari_qpai.vessels.solvers.parts import split
from napari_qpai.vessels.solvers.perturbation import gumbel_differences
from napari_qpai.vessels.solvers.program import solve_part
from napari_qpai.vessels.training.costs import fit_costs

LOOPS = pytest.mark.parametrize("loops", [False, True])


def infer(graph, **settings):
    return infer_network(graph, NetworkSettings(**settings))


def test_one_edge_has_a_closed_form():
    graph = HypothesisGraph(("a", "b"), np.array([[0, 1]]), np.array([0.9]), costs=Costs(root=0.5, terminal=0.25))
    for sampler in ("exact", "gibbs"):
        assert infer(graph, sampler=sampler).marginal == pytest.approx(9 / (9 + np.e))


@LOOPS
@pytest.mark.parametrize("seed", range(4))
def test_every_solver_agrees_with_enumeration(random_graph, enumerate_states, true_energy, seed, loops):
    graph = random_graph(seed, loops=loops)
    states, energies, probability = enumerate_states(graph)
    for sampler, samples, tolerance in (("exact", 8, 1e-9), ("gibbs", 2000, 0.03), ("metropolis", 8000, 0.06)):
        network = infer(graph, sampler=sampler, samples=samples)
        assert network.marginal == pytest.approx(probability @ states, abs=tolerance)
        assert all(np.isfinite(true_energy(graph, sample)) for sample in network.posterior.samples[::10])
    assert (network.in_map == states[energies.argmin()]).all()
    assert (network.best.energy, network.best.gap) == (pytest.approx(energies.min()), 0)

    noise = np.random.default_rng(1).logistic(size=(4000, len(graph.ends)))
    perturbed = states[np.argmin(energies + noise @ states.T, axis=1)].mean(0)
    assert infer(graph, sampler="perturbation", samples=4000).marginal == pytest.approx(perturbed, abs=0.045)


@LOOPS
def test_branch_and_cut_finds_the_best_network_from_an_empty_one(random_graph, enumerate_states, true_energy, loops):
    for seed in range(10, 16):
        graph = random_graph(seed, nodes=6, loops=loops)
        state = np.zeros(len(graph.ends), bool)
        for part in split(energy_of(graph), state, ~state, pack=100):
            state[part.edges], excess = solve_part(part, state[part.edges], 0, time.monotonic() + 60, lambda *_: None)
            assert excess == pytest.approx(0, abs=1e-6)
        assert true_energy(graph, state) == pytest.approx(enumerate_states(graph)[1].min())


def test_a_gumbel_difference_is_logistic():
    drawn = gumbel_differences(np.random.default_rng(0), (50_000,))
    assert np.quantile(drawn, [0.1, 0.5, 0.75]) == pytest.approx(np.log([1 / 9, 1, 3]), abs=0.05)


def test_perturbation_of_a_large_part_gives_feasible_networks(true_energy):
    graph = network_samplers.random_graph(20, 45, 0)
    samples = infer(graph, sampler="perturbation", samples=8).posterior.samples
    assert len(np.unique(samples, axis=0)) == 8
    assert all(np.isfinite(true_energy(graph, sample)) for sample in samples)


def test_the_time_limit_gives_a_feasible_network_and_an_honest_gap(true_energy):
    graph = network_samplers.random_graph(120, 300, 0)
    hurried, proven = infer(graph, samples=8, time_limit_s=1e-6), infer(graph, samples=8, gap=0.01)
    assert hurried.best.energy == pytest.approx(true_energy(graph, hurried.in_map))
    assert hurried.best.bound <= proven.best.energy <= hurried.best.energy
    assert proven.best.gap <= 0.01 < hurried.best.gap
    assert any("time limit" in note for note in hurried.notes)
    assert any("chains disagree" in note for note in hurried.notes)


def test_the_seed_decides_the_result_and_the_thread_count_does_not(random_graph, monkeypatch):
    marginals = []
    for seed, count in ((1, 1), (1, 3), (2, 1)):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        marginals.append(infer(random_graph(0), samples=40, seed=seed).marginal)
    assert (marginals[0] == marginals[1]).all()
    assert (marginals[0] != marginals[2]).any()


@LOOPS
@pytest.mark.parametrize("accept", [False, True])
def test_a_decision_conditions_the_distribution(random_graph, enumerate_states, loops, accept):
    before = infer(random_graph(5, loops=loops), samples=200)
    edge, marginal = int(np.flatnonzero(before.in_map != accept)[0]), before.marginal.copy()
    after = decide(before, edge, accept)
    states, energies, probability = enumerate_states(after.graph)
    assert after.marginal[edge] == accept
    assert after.marginal == pytest.approx(probability @ states, abs=0.06)
    assert (after.in_map == states[energies.argmin()]).all()
    assert edge not in after.doubtful()
    assert (before.marginal == marginal).all()
    assert not before.graph.decided.any()


def test_a_decision_in_a_large_graph_matches_solving_it_all_again(true_energy):
    before = infer(network_samplers.random_graph(400, 600, 1), samples=400)
    after = decide(before, before.doubtful()[0], True)
    again = infer(after.graph, samples=400, seed=1)
    assert abs(after.marginal - again.marginal).mean() < 0.015
    assert after.best.energy == pytest.approx(true_energy(after.graph, after.in_map))
    assert after.best.bound <= again.best.energy + 1e-6
    assert all(np.isfinite(true_energy(after.graph, sample)) for sample in after.posterior.samples[::20])


def test_accepting_a_whole_cycle_is_refused_unless_loops_are_allowed():
    ring = HypothesisGraph(tuple("abc"), np.array([[0, 1], [1, 2], [2, 0]]), np.full(3, 0.99))
    assert infer(ring, loops=True, samples=8).in_map.all()
    with pytest.raises(QpaiError, match="loop"):
        decide(decide(decide(infer(ring, samples=8), 0, True), 1, True), 2, True)


def test_fitting_recovers_the_costs_that_the_annotations_were_drawn_with():
    costs = Costs(root=2, terminal=0.3, bifurcation=1.5)
    graphs = [replace(network_samplers.random_graph(9, 11, seed), costs=costs) for seed in range(10)]
    drawn = [(graph, sample) for graph in graphs for sample in infer(graph, sampler="exact").posterior.samples[:60]]
    fitted = fit_costs([replace(graph, costs=Costs()) for graph, _ in drawn], [sample for _, sample in drawn])
    # In a forest, ends = 2 × trees + branch points, so only these two sums can be told from the data.
    assert fitted.root + 2 * fitted.terminal == pytest.approx(2.6, abs=0.3)
    assert fitted.bifurcation + fitted.terminal == pytest.approx(1.8, abs=0.3)


def test_limits_and_cancelling():
    graph = network_samplers.random_graph(20, 45, 0)
    with pytest.raises(QpaiError, match="Enumeration is limited"):
        infer(graph, sampler="exact")
    with pytest.raises(QpaiError, match="limit of 500,000 edges"):
        HypothesisGraph(("a", "b"), np.broadcast_to([0, 1], (500_001, 2)), np.broadcast_to(0.5, 500_001))

    for step in ("Sampling", "Searching"):

        def cancel(_, name, step=step):
            if name.startswith(step):
                raise Cancelled

        with pytest.raises(Cancelled):
            infer_network(graph, NetworkSettings(samples=8), progress=cancel)
