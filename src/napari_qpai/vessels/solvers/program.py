"""One part's integer program, solved by branch and cut in SCIP with lazy cycle constraints."""

import time
from typing import Any

import numpy as np
from pyscipopt import SCIP_PARAMSETTING, SCIP_RESULT, Conshdlr, Model, quicksum  # type: ignore[attr-defined]

from napari_qpai.core.arrays import BoolArray, FloatArray
from napari_qpai.core.progress import Progress
from napari_qpai.vessels.connectivity import degrees, join, peel
from napari_qpai.vessels.energy import FORBIDDEN
from napari_qpai.vessels.solvers.cycle_cuts import starved_sets
from napari_qpai.vessels.solvers.parts import Part
from napari_qpai.vessels.waiting import wait_for

STEP = "Searching for the best network"
PARAMETERS = {
    # These reductions cannot see constraints that are yet to be generated.
    "misc/allowstrongdualreds": False,
    "misc/allowweakdualreds": False,
    "misc/usesymmetry": 0,
    "constraints/components/maxprerounds": 0,
    "constraints/components/propfreq": -1,
    "presolving/maxrestarts": 0,
    "misc/catchctrlc": False,
    "lp/pricing": "s",  # steepest edge
    "separating/maxroundsroot": -1,
    "separating/maxrounds": 3,
}


def solve_part(
    part: Part, start: BoolArray, gap: float, deadline: float, progress: Progress
) -> tuple[BoolArray, float]:
    """The best state found from a feasible start, and by how much its energy may exceed the least.

    `deadline` is on the clock of `time.monotonic`.
    """
    if time.monotonic() >= deadline:
        return start, _energy(part, start) - _simple_bound(part)
    program = _Program(part, start, progress)
    model = program.model
    model.setParams(PARAMETERS | {"limits/gap": gap, "limits/time": max(deadline - time.monotonic(), 0)})
    wait_for(model.optimizeNogil, lambda: progress(0, STEP), model.interruptSolve)
    best = program.values(model.getBestSol(), program.chosen) > 0.5 if model.getNSols() else start
    bound = max(model.getDualbound(), _simple_bound(part))
    model.freeProb()  # now, and not in a garbage collection in the viewer's thread
    return best, max(_energy(part, best) - bound, 0)


def _spanning(part: Part, state: BoolArray) -> BoolArray:
    """A spanning forest of the state's edges."""
    parent = np.arange(len(part.group))
    return np.array([on and join(parent, a, b) for on, (a, b) in zip(state, part.group[part.ends], strict=True)])


def _energy(part: Part, state: BoolArray) -> float:
    degree, cycles = degrees(part.ends, state, len(part.group)), state.sum() - _spanning(part, state).sum()
    nodes = part.degree_cost[np.arange(len(degree)), degree]
    return float(part.edge_cost[state].sum() + nodes.sum() + cycles * part.cycle_cost)


def _simple_bound(part: Part) -> float:
    """Let each node choose its edges by itself, and pay for half of each."""
    node, half = part.ends.ravel(), np.repeat(part.edge_cost / 2, 2)
    order = np.lexsort((half, node))
    rank = np.arange(len(node)) - np.searchsorted(node[order], node[order]) + 1
    table = np.full((len(part.group), 5), FORBIDDEN)
    table[:, 0], table[node[order], np.minimum(rank, 4)] = 0, half[order]
    return float((table.cumsum(1) + part.degree_cost).min(1).sum())


class _Program(Conshdlr):
    """Minimise the energy over x (edges), z (a node's degree) and t (a spanning forest; x itself without loops):

    Σ k z[v, k] = Σ x[e] at v;  x[e] ≤ used[v] = Σ z[v, k] ≤ 1;  t[e] ≤ x[e];
    t[e] splits into two directions, and at most used[v] enters v;
    and lazily, for a set S of nodes and one k in it, Σ t[e] within S ≤ Σ used[v] over S - used[k].
    """

    def __init__(self, part: Part, start: BoolArray, progress: Progress) -> None:
        model = Model()
        model.hideOutput()
        model.setPresolve(SCIP_PARAMSETTING.OFF)
        model.setSeparating(SCIP_PARAMSETTING.OFF)
        model.setHeuristics(SCIP_PARAMSETTING.OFF)
        self.groups, size = part.group[part.ends], len(part.group)
        self.used: list[Any] = [1] * size  # by group; those with a fixed edge are always in use
        known: list[tuple[Any, float]] = []

        def variable(kind: str, cost: float, value: float) -> Any:
            if len(known) % 1000 == 0:
                progress(0, STEP)
            known.append((model.addVar(vtype=kind, ub=1, obj=cost), value))
            return known[-1][0]

        loop = part.cycle_cost if part.cycle_cost < FORBIDDEN else 0
        self.chosen = [variable("B", cost + loop, on) for cost, on in zip(part.edge_cost, start, strict=True)]
        self.forest, spanning = self.chosen, _spanning(part, start)
        at: list[list[Any]] = [[] for _ in range(size)]
        for x, (a, b) in zip(self.chosen, part.ends, strict=True):
            at[a].append(x)
            at[b].append(x)
        for node, degree in enumerate(degrees(part.ends, start, size)):
            allowed = range(1, min(3 - part.fixed_degree[node], len(at[node])) + 1)
            z = {k: variable("B", part.degree_cost[node, k], k == degree) for k in allowed}
            used = variable("C", 0, degree > 0)
            model.addCons(quicksum(z.values()) == used)
            model.addCons(quicksum(k * z[k] for k in z) == quicksum(at[node]))
            for x in at[node]:
                model.addCons(x <= used)
            if not part.fixed_degree[node]:
                self.used[part.group[node]] = used
        if part.cycle_cost > 0:  # otherwise cycles are free, and nothing need count them
            if loop:
                self.forest = [variable("B", -loop, on) for on in spanning]
                for t, x in zip(self.forest, self.chosen, strict=True):
                    model.addCons(t <= x)
            child = {edge: leaf for edge, leaf, _ in peel(self.groups, spanning, size).tolist()}
            entering: dict[int, list[Any]] = {}
            self.forward = [variable("C", 0, child.get(edge) == b) for edge, b in enumerate(self.groups[:, 1])]
            for t, forward, (a, b) in zip(self.forest, self.forward, self.groups, strict=True):
                model.addCons(forward <= t if a != b else t <= 0)
                entering.setdefault(b, []).append(forward)
                entering.setdefault(a, []).append(t - forward)
            for group, flows in entering.items():
                progress(0, STEP)
                model.addCons(quicksum(flows) <= self.used[group])
            priorities: Any = {"sepapriority": 1, "enfopriority": -1, "chckpriority": -1, "sepafreq": 1}
            model.includeConshdlr(self, "cycles", "no cycle in the forest", needscons=False, **priorities)
        solution = model.createSol()
        for found, value in known:
            model.setSolVal(solution, found, float(value))
        model.addSol(solution)
        self.model = model

    def values(self, solution: Any, variables: list[Any]) -> FloatArray:
        return np.array([1 if isinstance(v, int) else self.model.getSolVal(solution, v) for v in variables], float)

    def _cut(self, otherwise: Any) -> dict[str, Any]:
        t, forward, used = (self.values(None, found) for found in (self.forest, self.forward, self.used))
        starved = starved_sets(self.groups, np.stack([t - forward, forward], axis=1), used)
        for nodes in starved:
            inside = np.zeros(len(used), bool)
            inside[nodes] = True
            edges = np.flatnonzero(inside[self.groups[:, 0]] & inside[self.groups[:, 1]])
            nodes_used = [self.used[v] for v in nodes[1:] if not isinstance(self.used[v], int)]
            row = self.model.createEmptyRowUnspec(lhs=None, rhs=len(nodes) - 1 - len(nodes_used), local=False)
            for sign, variables in ((1, [self.forest[e] for e in edges]), (-1, nodes_used)):
                for variable in variables:
                    self.model.addVarToRow(row, self.model.getTransformedVar(variable), sign)
            self.model.addCut(row, forcecut=True)
            self.model.releaseRow(row)
        return {"result": SCIP_RESULT.SEPARATED if starved else otherwise}

    def conssepalp(self, *_: Any) -> dict[str, Any]:
        return self._cut(SCIP_RESULT.DIDNOTFIND)

    def consenfolp(self, *_: Any) -> dict[str, Any]:
        return self._cut(SCIP_RESULT.FEASIBLE)

    def consenfops(self, *_: Any) -> dict[str, Any]:
        return {"result": SCIP_RESULT.SOLVELP}

    def conscheck(self, constraints: Any, solution: Any, *_: Any) -> dict[str, Any]:
        forest = self.values(solution, self.forest) > 0.5
        acyclic = len(peel(self.groups, forest, len(self.used))) == forest.sum()
        return {"result": SCIP_RESULT.FEASIBLE if acyclic else SCIP_RESULT.INFEASIBLE}

    def conslock(self, constraint: Any, kind: Any, positive: int, negative: int) -> None:
        for t in self.forest:
            self.model.addVarLocksType(self.model.getTransformedVar(t), kind, negative, positive)
