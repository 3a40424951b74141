"""One self-contained HTML file to send to a data owner. Real trips reach it only through a summary."""

from base64 import b64encode
from importlib.resources import files
from io import BytesIO

from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from trajforge.scores import figures, wording
from trajforge.scores.density import Density
from trajforge.scores.distributions import distributions
from trajforge.scores.evaluation import Trained, real_sides
from trajforge.scores.heatmaps import heatmap
from trajforge.scores.hourly import Hourly
from trajforge.scores.names import NAMES
from trajforge.scores.scorecard import Scorecard
from trajforge.scores.summary import Summary
from trajforge.trips import Trips

HEATMAPS = {"js_traj": "points", "js_origin": "origins", "js_destination": "destinations"}


def report_html(
    card: Scorecard,
    forged: Trips,
    real: Trips | None = None,
    *,
    train: Trips | None = None,
    model: Trained | None = None,
    saved: Scorecard | None = None,
    title: str = "Forged trips",
    credit: str = "",
) -> str:
    """The report of `card`, given the trips and the model that `evaluate` was given.

    `saved` is the model's own scorecard, which lends its audit and tasks where `card` has none.
    """
    train, holdout = real_sides(real, train, model)
    if holdout is not None:
        place = model.summary.frame if model else holdout
        summary = Summary.of(train, holdout, place.projection, place.timezone)
    elif model is not None:
        summary = model.summary

    pictures = {}
    if len(summary.density.trips):
        # The crowd rule holds for the forged side too: were they copies, it would show real trips.
        ours = Density.of_crowds(forged, summary.frame.projection, summary.density.cell_m)
        pictures["streets"] = figures.streets(summary.density, ours)
    heatmaps = {key: heatmap(forged, summary, subject) for key, subject in HEATMAPS.items()}
    pictures |= {key: figures.row_of_three(each) for key, each in heatmaps.items()}
    if "js_distance" in card.scores:
        pictures["histograms"] = figures.histograms(distributions(forged, summary))
        pictures["day"] = figures.day(summary.hourly, Hourly.of(forged, summary.frame.timezone))

    template = files("trajforge.scores").joinpath("report.html").read_text(encoding="utf-8")
    return (
        Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        .from_string(template)
        .render(
            title=title,
            credit=credit,
            card=card,
            leakage=card.leakage or (saved.leakage if saved else None),
            tasks=card.usefulness or (saved.usefulness if saved else None),
            frame=summary.frame,
            heatmaps=heatmaps,
            pictures={name: _data_url(figure) for name, figure in pictures.items()},
            wording=wording,
            names=NAMES,
        )
    )


def _data_url(figure: Figure) -> str:
    png = BytesIO()
    figure.savefig(png, format="png", dpi=150, metadata={"Software": None})
    return f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
