"""Rebuild docs/paper.md: the results of Gröhl et al. 2018 beside ours, on 30 scans that no model has seen.

python scripts/reproduce_paper.py FOLDER    FOLDER keeps the scans, and gets every table and figure
"""

import shutil
import sys
from pathlib import Path

import numpy as np

from napari_qpai import QuantifySettings
from napari_qpai.cli.progress import progress_bar
from napari_qpai.evaluation import metrics
from napari_qpai.workflows.evaluate import FIGURES, evaluate, write_evaluation
from napari_qpai.workflows.simulate import SimulateSettings, simulate

DOCS = Path(__file__).parents[1] / "docs"
CLOSE = 1.3  # two figures within this ratio count as agreeing
PAGE = """\
# The paper's results, reproduced

Gröhl, Kirchner and Maier-Hein (2018), *Confidence estimation for quantitative photoacoustic imaging*,
Proc. SPIE 10494, sections 3 and 4. `python scripts/reproduce_paper.py FOLDER` writes this page.

We ran `--method paper` on 30 unseen `swept-probe` scans. As in the paper, confidence is standardised over
the whole test set, and the top n% is taken over it too. Errors are medians. The region is the true vessels
with CNR ≥ 2.

The vessels and the noise follow the paper. The grid, the margins and the simulator are ours, and we subtract
the noise's mean before dividing by the fluence, which the paper does not say it did. So the numbers can
agree in kind, but not exactly.

## Numbers

| Section | Figure | Paper | Ours | Ours is |
|---|---|---|---|---|
{numbers}

The paper gives each error over everything as a drop from it. Its "nearly 70%" and "about 30%" are entered as 70 and 30.

## Claims

| Section | Claim | Ours | Holds? |
|---|---|---|---|
{claims}

## Figures

![The best, median and worst scans](images/paper_figure2_examples.png)
![Fluence error against epistemic confidence](images/paper_figure3_fluence.png)
![Absorption error against joint confidence](images/paper_figure4_absorption.png)
![The fourfold partition](images/paper_figure5_partition.png)

Beyond the paper: the same share of each scan chosen in other ways, and the interval's coverage.

![Rankings and coverage](images/paper_rankings_and_coverage.png)
"""


def tables(voxels):
    shares = metrics.by_share(voxels).query("taken_within == 'test set'")
    medians = shares.set_index(["scope", "error", "ranking", "top_percent"])["median"]
    quadrants = metrics.partition(voxels).set_index(["error", "quadrant"])["share_percent"]
    region = voxels[voxels["in_region"]]

    def top(scope, error, share, ranking=None):
        return medians[scope, error, ranking or metrics.PAIRS[error], share]

    def correlation(a, b):
        return region[a].corr(region[b], "spearman")

    numbers = []
    for section, error, published in (
        ("3.1", "fluence_error", (24, 12, 5.7, 0.7)),
        ("3.2", "absorption_error", (41, 17, 148, 41)),
    ):
        rows = [(scope, share) for scope in ("region", "all") for share in (100, 2.5)]
        for (scope, share), paper in zip(rows, published, strict=True):
            words = f"{error.replace('_', ' ').capitalize()}, {'region' if scope == 'region' else 'all voxels'}"
            numbers.append((section, words + (", top 2.5%" if share < 100 else ""), paper, top(scope, error, share)))
    for error, kind, critical in (("fluence_error", "Epistemic", 19), ("absorption_error", "Joint", 10)):
        right = quadrants[error, "Q2"] + quadrants[error, "Q4"]
        numbers.append(("3.3", f"{kind} confidence matches the error (Q2 + Q4)", 70, right))
        numbers.append(("3.3", f"{kind} confidence does not (Q1 + Q3)", 30, 100 - right))
        numbers.append(("4", f"{kind} confidence is high, and so is the error (Q3)", critical, quadrants[error, "Q3"]))

    joint, signal = (top("region", "absorption_error", 2.5, ranking) for ranking in ("confidence_joint", "signal"))
    whole, fluence = top("region", "absorption_error", 100), [top("region", "fluence_error", n) for n in (100, 2.5)]
    early = [top("all", "absorption_error", share) for share in (2.5, 5, 10, 20)]
    epistemic, error = (correlation("true_absorption", name) for name in ("confidence_epistemic", "absorption_error"))
    weights = [correlation("confidence_joint", f"confidence_{kind}") for kind in ("aleatoric", "epistemic")]
    critical = [quadrants[name, "Q3"] for name in metrics.PAIRS]
    claims = [
        (
            "Abstract",
            "Choosing by confidence is at least twice as accurate as thresholding the signal",
            f"The region's top 2.5% has {joint:.1f}% error by confidence and {signal:.1f}% by signal",
            signal >= 2 * joint,
        ),
        (
            "3.1",
            "Epistemic confidence picks voxels with less fluence error",
            "{:.1f}% falls to {:.1f}%".format(*fluence),
            fluence[1] < fluence[0],
        ),
        (
            "3.2",
            "Joint confidence at least halves the region's absorption error",
            f"{whole:.1f}% falls to {joint:.1f}%",
            whole >= 2 * joint,
        ),
        ("3.3", "Epistemic confidence rises with absorption", f"Rank correlation {epistemic:+.2f}", epistemic > 0.05),
        ("3.3", "Absorption error falls with absorption", f"Rank correlation {error:+.2f}", error < -0.05),
        (
            "4",
            "Joint confidence leaves fewer critical cases (Q3) than epistemic",
            "{1:.0f}% against {0:.0f}%".format(*critical),
            critical[1] < critical[0],
        ),
        (
            "4",
            "Aleatoric confidence outweighs epistemic in the joint one",
            "Rank correlations with it: {:.2f} and {:.2f}".format(*weights),
            weights[0] > weights[1],
        ),
        (
            "4",
            "Over all voxels, the error rises between the top 2.5% and 10%, and falls again",
            "{:.0f}%, {:.0f}%, {:.0f}% and {:.0f}% at the top 2.5, 5, 10 and 20%".format(*early),
            0 < np.argmax(early) < 3,
        ),
    ]
    return {
        "numbers": "\n".join(
            f"| {section} | {words} | {paper:g}% | {ours:.1f}% | "
            f"{'**higher**' if ours > CLOSE * paper else '**lower**' if ours < paper / CLOSE else 'close'} |"
            for section, words, paper, ours in numbers
        ),
        "claims": "\n".join(f"| {' | '.join(cells)} | {'Yes' if holds else '**No**'} |" for *cells, holds in claims),
    }


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    with progress_bar() as progress:
        cases = simulate("swept-probe", folder / "swept-probe", SimulateSettings(seed=1, quality=2), progress=progress)
        evaluation = evaluate(cases, QuantifySettings(method="paper"), progress)
        write_evaluation(evaluation, folder / "paper", overwrite=True, progress=progress)
    for name in FIGURES:
        shutil.copy(folder / "paper" / f"{name}.png", DOCS / "images" / f"paper_{name}.png")
    (DOCS / "paper.md").write_text(PAGE.format(**tables(evaluation.as_in_paper())), "utf-8")
