"""The scorecard for a terminal."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from trajforge.scores import wording
from trajforge.scores.hourly import Hour
from trajforge.scores.scorecard import Scorecard

BARS = "▁▂▃▄▅▆▇█"


def scorecard_table(card: Scorecard, saved: Scorecard | None = None) -> Group:
    """`saved` is the model's own scorecard, which lends its audit and tasks where `card` has none."""
    return Group(*_parts(card, saved))


def _parts(card: Scorecard, saved: Scorecard | None) -> Iterator[RenderableType]:
    yield _drawn(wording.score_table(card), keys=True)
    if roads := wording.road_table(card):
        yield _drawn(roads, keys=True)
    if tasks := card.usefulness or (card.hours and saved and saved.usefulness):
        yield _drawn(wording.task_table(tasks), lent=not card.usefulness)
    if card.hours:
        yield _day(card.hours)
    leakage = card.leakage or (saved.leakage if saved else None)
    if leakage:
        yield _drawn(wording.audit_table(leakage), lent=not card.leakage)
    yield Text(wording.verdict_sentence(card), style="bold")
    yield Text(
        wording.audit_sentence(card.leakage, leakage),
        style="bold red" if leakage and not leakage.passed else "",
    )
    yield from (Text(note, style="dim") for note in card.notes)


def _drawn(table: wording.Table, *, keys: bool = False, lent: bool = False) -> Table:
    drawn = Table(table.title, *[""] * keys, box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
    drawn.caption, drawn.caption_justify = (f" {wording.SAVED}\n" if lent else None), "left"
    for column in table.columns:
        drawn.add_column(column, justify="right", overflow="fold")
    for row in table.rows:
        style = "red" if row.alarming else "bold" if row.key == "realism_ratio" else None
        drawn.add_row(row.label, *[Text(row.key, style="dim")] * keys, *row.cells, style=style)
    return drawn


def _day(hours: Sequence[Hour]) -> Table:
    table = Table(
        "By hour of departure", "0     6     12    18    ", "Range", box=box.SIMPLE_HEAD, pad_edge=False
    )
    lines: list[tuple[str, str, list[list[float | None]]]] = [
        ("Trips", "%", [[100 * h.real_share for h in hours], [100 * h.forged_share for h in hours]]),
        ("Speed", " km/h", [[h.real_km_h for h in hours], [h.forged_km_h for h in hours]]),
    ]
    for what, unit, sides in lines:
        both = [value for side in sides for value in side if value is not None] or [0]
        low, span = min(both), max(both) - min(both) or 1
        for name, side in zip(("real", "forged"), sides, strict=True):
            bars = "".join(" " if value is None else BARS[round(7 * (value - low) / span)] for value in side)
            known = [value for value in side if value is not None]
            extent = f"{min(known):.1f} to {max(known):.1f}{unit}" if known else wording.NONE
            table.add_row(f"{what}, {name}", bars, extent)
    return table
