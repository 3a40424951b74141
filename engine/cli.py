"""The command line. Each command imports what it needs as it runs, so that help is instant."""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from trajforge import cli_options as options
from trajforge.errors import RequestError, TrajforgeError
from trajforge.methods import DEFAULT, method_named
from trajforge.terminal import bar, say, show

if TYPE_CHECKING:
    from trajforge.roads.network import Roads
    from trajforge.trips import Trips

app = typer.Typer(
    help="Learn a city's GPS trips, and forge new ones that can stand in for them.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


@app.command()
def dashboard(
    port: int = 8501,
    model: options.Model = "porto",
    trips: Annotated[Path | None, Option(help="Real trips to show beside the forged ones.")] = None,
    roads: Annotated[Path | None, Option(help="A road file, for road scores and map matching.")] = None,
    public: Annotated[bool, Option("--public", help="Listen on every interface. Refuses --trips.")] = False,
    allow_training: Annotated[bool, Option("--allow-training", help="Let public visitors train.")] = False,
    columns: options.Columns = None,
    crs: options.Crs = None,
    timezone: options.Timezone = None,
    date_order: options.DateOrder = None,
    interval_s: options.Interval = None,
    bbox: options.Bbox = None,
) -> None:
    """Forge, compare and audit trips in a browser."""
    from trajforge.dashboard.launch import serve

    serve(port, model, trips, roads, public, allow_training, **options.reading(locals()))


@app.command()
def download(city: Annotated[str, Argument(help="Only porto.")] = "porto") -> None:
    """Fetch Porto's real trips from their publisher (534 MB), and keep a sample for the dashboard."""
    from trajforge.trips.download import download_porto, sample_path

    if city != "porto":
        raise RequestError(f"Only porto can be downloaded; got {city!r}.")
    with bar() as advance:
        trips = download_porto(lambda done, total: advance("Downloading", done / total))
    say(f"Kept {len(trips):,} real trips in {sample_path()}")


@app.command()
def generate(
    out: options.Out,
    n: Annotated[int, Option("-n", "--count", help="How many trips.")] = 1000,
    model: options.Model = "porto",
    method: Annotated[str | None, Option(help=options.METHODS)] = None,
    steps: Annotated[int | None, Option(help="Sampling steps; fewer are faster and rougher.")] = None,
    eta: Annotated[float | None, Option(help="The sampler's randomness.")] = None,
    seed: Annotated[int, Option(help="The same seed gives the same trips.")] = 0,
    date: Annotated[str | None, Option(help="The day of departure, YYYY-MM-DD.")] = None,
    origin: Annotated[str | None, options.asked("--from", "LON,LAT,RADIUS_M", "Where trips start.")] = None,
    destination: Annotated[str | None, options.asked("--to", "LON,LAT,RADIUS_M", "Where they end.")] = None,
    depart: Annotated[
        str | None, options.asked("--depart", "HH:MM-HH:MM", "When they leave, city time.")
    ] = None,
    distance_km: Annotated[str | None, options.asked("--distance-km", "MIN-MAX", "How far they go.")] = None,
    snap: Annotated[bool, Option("--snap", help="Put the trips on the network of --roads.")] = False,
    roads: options.Roads = None,
    trips: Annotated[Path | None, Option(help="The real trips that rp and gp shake.")] = None,
    file_format: options.Format = None,
    device: options.Device = None,
) -> None:
    """Forge trips and write them to a file."""
    from trajforge.exporting import export
    from trajforge.model import load

    if snap != (roads is not None):
        raise RequestError("--snap and --roads go together: give both, or neither.")
    _spare(out, trips, roads)
    city = load(model, device)
    real = city.split(_read(trips, cadence_s=city.city.cadence_s))[0] if trips else None
    network = _roads(roads, city.summary.frame.bounds)
    with bar() as advance:
        done = export(
            city, n, out, file_format, network, lambda share: advance("Forging", share),
            method=method, steps=steps, eta=eta, seed=seed, date=date, trips=real,
            origin=origin, destination=destination, depart=depart, distance_km=distance_km,
        )  # fmt: skip
    say(done)


@app.command()
def train(
    trips: options.Trips,
    out: Annotated[Path, Option(help="The model's folder. A new method joins a model of the same trips.")],
    method: Annotated[str, Option(help=options.METHODS)] = DEFAULT,
    minutes: Annotated[float, Option(help="The time for every stage, scoring included.")] = 10,
    roads: options.Roads = None,
    credit: Annotated[str, Option(help="Whose data it is; maps and reports show this.")] = "",
    seed: Annotated[int, Option(help="Of the holdout and the first weights.")] = 0,
    resume: Annotated[bool, Option("--resume", help="Go on with an interrupted run.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the model in --out.")] = False,
    device: options.Device = None,
    columns: options.Columns = None,
    crs: options.Crs = None,
    timezone: options.Timezone = None,
    date_order: options.DateOrder = None,
    interval_s: options.Interval = None,
    bbox: options.Bbox = None,
    cadence_s: options.Cadence = None,
) -> None:
    """Learn a city from its trips, save the model and print its scorecard."""
    since = time.monotonic()
    from trajforge import learn
    from trajforge.scores.frame import Frame
    from trajforge.scores.terminal import scorecard_table
    from trajforge.workshop import Workshop

    with Workshop.open(out, method, resume=resume, overwrite=overwrite) as shop:
        real = _read(trips, **options.reading(locals()))
        network = _roads(roads, Frame.of(real, real.projection, real.timezone).bounds) if roads else None
        with bar() as advance:
            model = learn.train(
                real, minutes=minutes, method=method, roads=network, device=device, seed=seed, credit=credit,
                beside=shop.beside, checkpoint=shop.checkpoint, resume=resume, since=since,
                watch=lambda now: advance(now.stage, now.share, now.loss),
            )  # fmt: skip
        if shop.finish(model):
            show(scorecard_table(model.scorecards[method]))
            say(f"Saved to {out}. Look at it with: trajforge dashboard --model {out.absolute()}")


@app.command()
def evaluate(
    forged: Annotated[Path, Argument(help="Forged trips, scored as they are.")],
    model: Annotated[str | None, Option(help="Compare with this model's summary of its holdout.")] = None,
    real: Annotated[
        Path | None, Option(help="The holdout; with --model, the file it was trained on.")
    ] = None,
    training: Annotated[
        Path | None, Option("--train", help="Training trips, for floors and leakage.")
    ] = None,
    method: Annotated[str | None, Option(help="What forged them; its saved audit is shown.")] = None,
    roads: options.Roads = None,
    as_json: options.Json = False,
    report: Annotated[Path | None, Option(help="Also write a self-contained HTML report.")] = None,
    columns: options.Columns = None,
    crs: options.Crs = None,
    timezone: options.Timezone = None,
    date_order: options.DateOrder = None,
    interval_s: options.Interval = None,
    bbox: options.Bbox = None,
    cadence_s: options.Cadence = None,
) -> None:
    """Score forged trips against real ones: fidelity, leakage and usefulness."""
    import trajforge
    from trajforge.files import staged
    from trajforge.scores.frame import Frame
    from trajforge.scores.terminal import scorecard_table

    reading = options.reading(locals())
    if report:
        _spare(report, forged, real, training, roads)
    city = trajforge.load(model) if model else None
    if city:
        reading.setdefault("cadence_s", city.city.cadence_s)
    trips = _read(forged, clean=False)
    holdout, learned = (_read(path, **reading) if path else None for path in (real, training))
    network = _roads(roads, Frame.of(trips, trips.projection, "UTC").bounds) if roads else None
    method = method or (city.methods[0] if city else DEFAULT)
    card = trajforge.evaluate(
        trips, holdout, train=learned, model=city, roads=network, usefulness=True,
        points_only=method_named(method).points_only,
    )  # fmt: skip
    saved = city.scorecards.get(method) if city else None
    if report:
        from trajforge.scores.report import report_html

        credit = city.city.credit if city else ""
        page = report_html(card, trips, holdout, train=learned, model=city, saved=saved, credit=credit)
        with staged(report) as draft:
            draft.write_text(page, encoding="utf-8")
        say(f"Wrote {report}")
    show(json.dumps(card.to_json(), indent=2) if as_json else scorecard_table(card, saved))


@app.command()
def inspect(
    trips: options.Trips,
    as_json: options.Json = False,
    columns: options.Columns = None,
    crs: options.Crs = None,
    timezone: options.Timezone = None,
    date_order: options.DateOrder = None,
    interval_s: options.Interval = None,
    bbox: options.Bbox = None,
    cadence_s: options.Cadence = None,
) -> None:
    """Say what a file holds after cleaning, and what was dropped and why."""
    from trajforge.terminal import two_columns
    from trajforge.trips.overview import overview
    from trajforge.trips.read import read_trips

    found = overview(read_trips(trips, **options.reading(locals())))
    show(json.dumps(found.to_json(), indent=2) if as_json else two_columns(found.rows()))


@app.command()
def protect(
    trips: options.Trips,
    out: options.Out,
    epsilon: Annotated[float, Option(help="The privacy budget; less is safer and noisier.")] = 2,
    radius_m: Annotated[float, Option(help="Trips this close cannot be told apart within e^epsilon.")] = 100,
    order: Annotated[
        options.Order, Option(help="Noise before the BiLSTM, after it, or alone.")
    ] = "noise-first",
    file_format: options.Format = None,
    columns: options.Columns = None,
    crs: options.Crs = None,
    timezone: options.Timezone = None,
    date_order: options.DateOrder = None,
    interval_s: options.Interval = None,
) -> None:
    """Release real trips under geo-indistinguishability (BiLSTM-DP). Each run spends the budget again."""
    from trajforge.privacy.release import prepare, statement_path
    from trajforge.trips.write import format_of

    format_of(out, file_format)
    _spare(out, trips)
    pending = prepare(trips, epsilon=epsilon, radius_m=radius_m, order=order, **options.reading(locals()))
    say(pending.forecast)
    release = pending.release()
    release.write(out, file_format)
    show(release.statement)
    say(*release.notes, *(f"Left out: {count:,} {cause}" for cause, count in release.dropped.items()))
    say(f"Wrote {len(release):,} trips to {out}, and the statement to {statement_path(out)}")


def _read(path: Path, **reading: Any) -> "Trips":
    from trajforge.trips.read import read_trips

    trips = read_trips(path, **reading)
    say(f"Read {len(trips):,} trips from {path}", *trips.notes)
    return trips


def _roads(roads: Path | None, bounds: tuple[float, float, float, float]) -> "Roads | None":
    if roads is None:
        return None
    from trajforge.roads.fetch import fetch_roads
    from trajforge.roads.network import read_roads

    return fetch_roads(bounds) if str(roads) == "osm" else read_roads(roads)


def _spare(out: Path, *inputs: Path | None) -> None:
    if out.exists() and any(path and path.exists() and out.samefile(path) for path in inputs):
        raise RequestError(f"{out} is also an input, and would be lost. Name another file.")


def main() -> None:
    try:
        app()
    except (TrajforgeError, OSError) as error:
        say(f"Error: {error}", style="red")
        raise SystemExit(1) from None
