"""The Diff-Traj paper's experiments. Each command prints markdown and saves its figure."""

from pathlib import Path
from statistics import geometric_mean
from typing import Annotated, Literal

import experiments_report as report
import typer
from experiments_runs import Plan, at_rate, drawing, holding, with_levels
from matplotlib.figure import Figure
from timing import DATA
from typer import Argument, Option

from trajforge import Model, Trips, load, read_roads, read_trips
from trajforge.methods import DEFAULT, NAMES, method_named
from trajforge.scores.evaluation import score
from trajforge.terminal import say

RATES = (5e-4, 2e-3, 6e-3)
UPDATES = {"diff-traj-paper": 300, "diff-no-unet": 600, "diff-scatter": 800, "vae": 2000, "trajgan": 2400}
LEVELS = (50, 100, 200, 300)
STEPS = (5, 10, 20, 50, 100, 300)
ASSETS = Path(__file__).parents[1] / "assets"
CREDITS = {
    "porto": "Porto taxi trips: Moreira-Matias et al., doi:10.24432/C55W25, CC BY 4.0",
    "chengdu": "Chengdu trips: DiDi Chuxing GAIA",
}

Count = Annotated[int, Option(min=100, help="Trips forged with each seed.")]
Seeds = Annotated[int, Option(min=1, help="How many sampling seeds.")]
Figures = Annotated[Path, Option(help="The folder for the figure.")]
Porto = Annotated[str, Option(help="A model of Porto's trips.")]

app = typer.Typer(help=__doc__, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.command()
def rates(model: Porto = "porto", count: Count = 1024) -> None:
    """Short runs of each of the paper's methods at three learning rates."""
    city = load(model)
    training, rows = _training(city), []
    for name, updates in UPDATES.items():
        ratios = []
        for rate in RATES:
            trips = at_rate(city, training, name, rate, updates)(count, 0)
            card = score(trips, city.summary, points_only=method_named(name).points_only)
            ratios.append(geometric_mean(card.ratios.values()))
            say(f"{name} at {rate:g}: {ratios[-1]:.2f}")
        cells = [f"**{ratio:.2f}**" if ratio == min(ratios) else f"{ratio:.2f}" for ratio in ratios]
        rows.append([name, f"{updates:,}", *cells])
    print(report.markdown(["Method", "Updates", *(f"{rate:g}" for rate in RATES)], rows))


@app.command("table-1")
def table_1(
    city: Annotated[Literal["porto", "chengdu"], Argument()],
    model: Annotated[Path, Option(help="A model's folder. Methods that it lacks are trained into it.")],
    minutes: Annotated[float, Option(help="For each method that has to be trained.")] = 10,
    shipped: Annotated[
        str | None,
        Option(help="A second model, which lends its other methods and adds its default as a row."),
    ] = None,
    count: Count = 1000,
    seeds: Seeds = 5,
    figures: Figures = ASSETS,
) -> None:
    """Every method's scores on one city, and their maps (Table 1 and Figure 5)."""
    trips, lender = read_trips(DATA / city / "trips.csv"), load(shipped) if shipped else None
    own = holding(model, DEFAULT, trips, minutes, CREDITS[city])
    training = _checked(own, trips)
    entries = {}
    for name in NAMES:
        if not method_named(name).learned:
            entries[name] = own, name
        elif lender and name in lender.methods and name not in own.methods:
            entries[name] = lender, name
        else:
            entries[name] = holding(model, name, trips, minutes, CREDITS[city]), name
    if lender:
        _checked(lender, trips)
        entries = {report.SHIPPED: (lender, DEFAULT), **entries}

    plan = Plan(count, seeds, read_roads(DATA / city / "roads.geojson"))
    runs, samples = {report.FLOOR: _floor(plan, own, training)}, {}
    for row, (home, name) in entries.items():
        say(f"Forging and scoring {row}")
        kind = method_named(name)
        draw = drawing(home, name, trips=None if kind.learned else training)
        runs[row], sample = plan.measure(draw, home, kind.points_only)
        if kind.learned:
            record = home.records[name]
            runs[row].loc[0, "minutes"] = record.minutes
            if record.scorecard.leakage:
                runs[row].loc[0, "membership_auc"] = record.scorecard.leakage.membership_auc.value
            # Shaken trips are real ones, and so stay out of a picture that is to be published.
            samples[row] = sample
    print(report.table(runs, "Method"), report.table_1_claims(runs), sep="\n\n")
    dotted = [name for name in NAMES if method_named(name).points_only]
    _save(report.maps(own.summary, samples, CREDITS[city], dotted), figures / f"methods-{city}.webp")


@app.command("figure-7")
def figure_7(
    model: Porto = "porto",
    minutes: Annotated[float, Option(help="Of training for each of the four values of T.")] = 2,
    count: Count = 800,
    seeds: Seeds = 5,
    figures: Figures = ASSETS,
) -> None:
    """The paper's model trained with T of 50, 100, 200 and 300."""
    city, plan = load(model), Plan(count, seeds)
    training = _training(city)
    runs, samples = {report.FLOOR: _floor(plan, city, training)}, {}
    for levels in LEVELS:
        say(f"Training with T = {levels} for {minutes:g} minutes")
        run, samples[f"T = {levels}"] = plan.measure(with_levels(city, training, levels, minutes), city)
        runs[str(levels)] = run.drop(columns="trips_per_s")
    print(report.table(runs, "T"), report.figure_7_claim(runs), sep="\n\n")
    _save(report.maps(city.summary, samples, CREDITS["porto"]), figures / "diffusion-steps.webp")


@app.command("figure-8")
def figure_8(model: Porto = "porto", count: Count = 512, seeds: Seeds = 5, figures: Figures = ASSETS) -> None:
    """Time and quality of the trained diff-traj-paper against its sampling steps."""
    city, plan = load(model), Plan(count, seeds)
    runs = {report.FLOOR: _floor(plan, city, _training(city))}
    for steps in STEPS:
        say(f"Forging with {steps} steps")
        runs[str(steps)] = plan.measure(drawing(city, report.PAPER, steps=steps), city)[0]
    print(report.table(runs, "Steps"), report.figure_8_claim(runs), sep="\n\n")
    _save(report.steps_curves(runs, count), figures / "sampling-steps.png")


def _training(model: Model) -> Trips:
    return _checked(model, read_trips(DATA / "porto" / "trips.csv"))


def _checked(model: Model, trips: Trips) -> Trips:
    """The model's training trips, if these are the trips that it learned."""
    training, holdout = model.split(trips)
    if len(holdout) != model.summary.holdout_trips:
        raise typer.BadParameter(f"{model.name} was trained on other trips than this city's in {DATA}.")
    return training


def _floor(plan: Plan, model: Model, training: Trips) -> report.Run:
    """Real training trips, scored as if they were forged."""
    return plan.measure(training.sample, model)[0].drop(
        columns=["trips_per_s", "realism_ratio", "worst_ratio"]
    )


def _save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)
    say(f"Saved {path}")


if __name__ == "__main__":
    app()
