"""The experiments' tables and figures, from their measurements."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.stats import ttest_ind

from trajforge.methods import DEFAULT
from trajforge.scores.figures import FORGED, REAL
from trajforge.scores.summary import Summary
from trajforge.trips import Trips

COLUMNS = {
    "match_rate": ("MMR", ".1%"),
    "js_traj": ("JS-Traj", ".4f"),
    "js_origin": ("JS-O", ".4f"),
    "js_destination": ("JS-D", ".4f"),
    "js_distance": ("JS-Dis", ".4f"),
    "realism_ratio": ("Realism ratio", ".2f"),
    "worst_ratio": ("Worst ratio", ".1f"),
    "membership_auc": ("Membership AUC", ".3f"),
    "trips_per_s": ("Trips a second", ",.0f"),
    "minutes": ("Minutes trained", ".1f"),
}
HIGHER_IS_BETTER = {"match_rate", "trips_per_s"}
FLOOR, SHIPPED = "real trips (floor)", "shipped model"
PAPER = "diff-traj-paper"
LEVEL = 0.05

Run = pd.DataFrame
"""A row of scores for each sampling seed. What is measured once is in the first row alone."""
Runs = Mapping[str, Run]


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def p_value(one: Sequence[float], other: Sequence[float]) -> float:
    """Of Welch's two-sided t-test. It is 1 where there is too little spread or too few seeds to tell."""
    if min(len(one), len(other)) < 2 or np.ptp(one) + np.ptp(other) == 0:
        return 1.0
    return float(ttest_ind(one, other, equal_var=False).pvalue)


def winner(runs: Runs, key: str) -> str | None:
    """The row with the best mean, if it differs significantly from the next best."""
    scores = {
        name: run[key].dropna().tolist()
        for name, run in runs.items()
        if key in run and name not in (FLOOR, SHIPPED)
    }
    ranked = sorted(scores, key=lambda name: np.mean(scores[name]), reverse=key in HIGHER_IS_BETTER)
    return ranked[0] if len(ranked) > 1 and p_value(scores[ranked[0]], scores[ranked[1]]) < LEVEL else None


def table(runs: Runs, first_column: str) -> str:
    """Mean ± standard deviation over the seeds, with each column's winner in bold."""
    keys = [key for key in COLUMNS if any(key in run for run in runs.values())]
    winners = {key: winner(runs, key) for key in keys}

    def cell(name: str, key: str) -> str:
        if key not in runs[name]:
            return "–"
        values, style = runs[name][key].dropna(), COLUMNS[key][1]
        text = f"{values.mean():{style}}" + (f" ± {values.std():{style}}" if len(values) > 1 else "")
        return f"**{text}**" if winners[key] == name else text

    header = [first_column, *(COLUMNS[key][0] for key in keys)]
    return markdown(header, ([name, *(cell(name, key) for key in keys)] for name in runs))


def table_1_claims(runs: Runs) -> str:
    lines = []
    papers = {name: run for name, run in runs.items() if name != DEFAULT}
    if PAPER in papers:
        keys = [key for key in list(COLUMNS)[:5] if key in papers[PAPER]]
        lost = [COLUMNS[key][0] for key in keys if winner(papers, key) != PAPER]
        how = f"does not hold for {', '.join(lost)}" if lost else "holds"
        lines.append(f"- The paper's claim that its model beats every baseline on every score {how}.")
    others = {
        name: run["realism_ratio"].mean() - 1
        for name, run in papers.items()
        if "realism_ratio" in run and name not in (FLOOR, SHIPPED, "rp", "gp")
    }
    if DEFAULT in runs and others:
        nearest, ours = min(others, key=others.__getitem__), runs[DEFAULT]["realism_ratio"].mean() - 1
        our_minutes, their_minutes = (runs[name]["minutes"].mean() for name in (DEFAULT, nearest))
        lines.append(
            f"- The default's realism ratio is above 1 by {ours:.2f} after {our_minutes:.1f} minutes, and "
            f"that of the best other learned method, {nearest}, by {others[nearest]:.2f} after "
            f"{their_minutes:.1f}. "
            f"The aim of at most half as much is {'met' if ours <= others[nearest] / 2 else 'not met'}."
        )
    return "\n".join(lines)


def figure_7_claim(runs: Runs) -> str:
    few, many = runs["50"]["js_traj"], runs["300"]["js_traj"]
    holds = few.mean() > many.mean() and p_value(few.tolist(), many.tolist()) < LEVEL
    return (
        f"The paper's claim that a small T covers the city worse {'holds' if holds else 'does not hold'}: "
        f"JS-Traj is {few.mean():.4f} at T = 50 and {many.mean():.4f} at T = 300."
    )


def figure_8_claim(runs: Runs) -> str:
    few, full = runs["50"], runs["300"]
    saved = 1 - full["trips_per_s"].mean() / few["trips_per_s"].mean()
    p = p_value(few["js_traj"].tolist(), full["js_traj"].tolist())
    worse = few["js_traj"].mean() > full["js_traj"].mean() and p < LEVEL
    return (
        f"The paper says that 50 steps save 82% of the time of 300 at no cost in quality. Here they save "
        f"{saved:.0%}, and JS-Traj is {few['js_traj'].mean():.4f} against {full['js_traj'].mean():.4f} "
        f"(p = {p:.2g}): {'a' if worse else 'no'} significant cost."
    )


def maps(real: Summary, samples: Mapping[str, Trips], credit: str, dotted: Sequence[str] = ()) -> Figure:
    """A small map of each sample, as in Figures 5 and 7, after the real city's density."""
    west, south, east, north = real.frame.bounds
    stretch = 1 / np.cos(np.radians(south))
    rows = -(-(len(samples) + 1) // 3)
    height = 4.5 * stretch * (north - south) / (east - west) + 0.4
    figure = Figure((13.5, height * rows + 0.3), layout="constrained")
    for place, title in enumerate(["real trips, as a density", *samples], 1):
        axes = figure.add_subplot(rows, 3, place, aspect=stretch)
        axes.set(xlim=(west, east), ylim=(south, north), xticks=[], yticks=[], title=title)
    first, *others = figure.axes
    shade = np.log1p(real.density.trips) / np.log1p(real.density.trips.max())
    cell_points = 320 * real.density.cell_m / (real.frame.east_m - real.frame.west_m)
    first.scatter(*real.density.lonlat.T, s=max(0.3, cell_points**2), color=REAL, linewidths=0, alpha=shade)
    for axes, (name, trips) in zip(others, samples.items(), strict=True):
        if name in dotted:
            axes.plot(*trips.lonlat.T, ".", color=FORGED, markersize=1, markeredgewidth=0, alpha=0.5)
        else:
            lines = np.split(trips.lonlat, trips.offsets[1:-1])
            axes.add_collection(LineCollection(lines, colors=FORGED, linewidths=0.3, alpha=0.35))
    figure.supxlabel(credit, fontsize=8)
    return figure


def steps_curves(runs: Runs, trips: int) -> Figure:
    """Figure 8: time and JS-Traj against the number of steps, with the spread over seeds."""
    figure = Figure((9, 3.4), layout="constrained")
    measured = {int(steps): run for steps, run in runs.items() if steps != FLOOR}
    curves = {
        f"Seconds for {trips:,} trips": [trips / run["trips_per_s"] for run in measured.values()],
        "JS-Traj": [run["js_traj"] for run in measured.values()],
    }
    for axes, (label, values) in zip(figure.subplots(1, 2), curves.items(), strict=True):
        means, spreads = [each.mean() for each in values], [each.std() for each in values]
        axes.errorbar(list(measured), means, spreads, marker="o", color=FORGED, capsize=3, label=PAPER)
        axes.set(xlabel="Sampling steps", ylabel=label, ylim=(0, None))
    axes.axhline(runs[FLOOR]["js_traj"].mean(), color=REAL, linestyle="--", label=FLOOR)
    axes.legend(frameon=False)
    return figure
