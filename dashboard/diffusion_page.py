"""Diffusion: noise condensing into trips, and trips dissolving into noise."""

import io
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import streamlit as st

from trajforge.conditions import Conditions
from trajforge.dashboard import colours, ground, maps, state
from trajforge.dashboard.host import HOST, Order, Progress
from trajforge.dashboard.maps.layers import Bounds
from trajforge.dashboard.sidebar import choice, sampling_or_say_why
from trajforge.forging import Film
from trajforge.methods import DEFAULT, method_named
from trajforge.scores.animation import evenly, noise_label, pictures, shrunk, to_gif
from trajforge.trips import Trips
from trajforge.trips.arrays import Floats

COUNTS = {"1 trip": 1, "30": 30, "300": 300, "1,000": 1000}
OPENING = "300"
STATE, GUESS, BOTH = "Noisy state", "Model's guess", "Both"
AUDITIONED = 30
"""So many trips are filmed to choose a single one from."""
MOST_FRAMES = 33
STRIP_FRAMES = 6
STRIP_PX = (260, 260)
GIF_PX = (720, 540)


@dataclass(frozen=True, eq=False)
class _Reel:
    """The frames of a film that the browser is sent."""

    trips: Trips
    sigma_m: Floats
    views: dict[str, Floats]
    """(frames, fixes, 2) positions, by what they show."""
    steps: list[str]
    points_only: bool

    @cached_property
    def captions(self) -> list[str]:
        return [
            f"{step}\n{noise_label(sigma_m)}" for step, sigma_m in zip(self.steps, self.sigma_m, strict=True)
        ]


def show() -> None:
    if sampling_or_say_why() is None:
        return
    city, order = state.city(), state.order()
    with st.container(horizontal=True):
        forward = choice("Direction", ["Reverse: forge", "Forward: add noise"], "direction").startswith(
            "Forward"
        )
        count = COUNTS[choice("Trips", list(COUNTS), "few", default=list(COUNTS).index(OPENING))]
        view = STATE if forward else choice("Show", [STATE, GUESS, BOTH], "watch")
    order = replace(order, count=count, conditions=Conditions())
    real = city.trips if forward else None
    take = order, forward, real, city.bounds
    reel = state.recall("reel", take, lambda: state.awaited("Recording every step", _shoot, *take))
    bounds = ground.bounds_of(reel.trips.lonlat, 800) if count == 1 else city.bounds
    names = list(reel.views) if view == BOTH else [view]
    colour = colours.FORGED if real is None else colours.REAL
    st.caption(_explanation(order.method, forward, real is not None, view))
    schedule = np.log1p(reel.sigma_m).tolist()
    left, right = st.columns([2.8, 1])
    with left:
        maps.draw(
            [
                maps.Panel(
                    [ground.streets(), *maps.film(reel.views[name], reel.trips, colour, reel.points_only)],
                    name,
                )
                for name in names
            ],
            key="diffusion_map",
            bounds=bounds,
            spare_px=160,
            playback=maps.Playback("film", schedule, "Noise schedule, log scale", reel.captions),
        )

    def gif() -> bytes:
        captions = [caption.replace("\n", ", ") for caption in reel.captions]
        frames = pictures(reel.views[names[0]], reel.trips, bounds, GIF_PX, reel.points_only)
        return to_gif(frames, captions, city.model.city.credit)

    with right:
        _strip(reel, names[0], bounds)
        st.download_button(
            "Save as GIF",
            gif,
            "diffusion.gif",
            on_click="ignore",
            icon=":material/download:",
            width="stretch",
        )


def warm(order: Order) -> None:
    if order.model.sampling(order.method):
        HOST.begin(_shoot, replace(order, count=COUNTS[OPENING]), False, None, HOST.city.bounds).result()


def _shoot(order: Order, forward: bool, real: Trips | None, bounds: Bounds, progress: Progress) -> _Reel:
    model, method, steps, seed = order.model, order.method, order.steps, order.seed
    filmed = replace(order, count=max(order.count, AUDITIONED))
    if forward:
        trips = filmed.forge(progress).trips if real is None else real.sample(filmed.count, seed)
        film = model.noising(trips, method=method, steps=steps, seed=seed)
    else:
        film = model.denoising(filmed.count, method=method, steps=steps, eta=order.eta, seed=seed)
    if order.count == 1:
        film = _of_a_typical_trip(film)
    kept = evenly(len(film.sigma_m), MOST_FRAMES)
    views = {STATE: film.states[kept]} | ({} if film.guesses is None else {GUESS: film.guesses[kept]})
    if method != DEFAULT:
        views[STATE] = shrunk(views[STATE], film.sigma_m[kept], bounds)
    names = [f"Step {step} of {len(film.sigma_m) - 1}" for step in kept]
    return _Reel(film.trips, film.sigma_m[kept], views, names, method_named(method).points_only)


def _of_a_typical_trip(film: Film) -> Film:
    """The trip of median length: the first may be a hop around a corner, with little to see."""
    trip = int(np.argsort(film.trips.distance_m)[len(film.trips) // 2])
    fixes = slice(*film.trips.offsets[trip : trip + 2])
    guesses = None if film.guesses is None else film.guesses[:, fixes]
    return Film(film.sigma_m, film.states[:, fixes], guesses, film.trips[trip : trip + 1])


def _explanation(method: str, forward: bool, real: bool, view: str) -> str:
    if forward:
        start = (
            "These are real trips." if real else "No real trips are loaded, so this starts from forged ones."
        )
        return (
            f"Training shakes every fix with more and more noise, and the network learns to undo it. {start}"
        )
    if view == STATE:
        start = "fixes scattered about a planned route" if method == DEFAULT else "pure noise, shrunk to fit"
        return f"A trip starts as {start}. At each step its fixes move towards where the network puts them."
    return "The guess is what the network takes the clean trips to be. It sharpens as the noise falls."


def _strip(reel: _Reel, view: str, bounds: Bounds) -> None:
    frames = evenly(len(reel.sigma_m), STRIP_FRAMES)

    def develop() -> list[bytes]:
        files = [io.BytesIO() for _ in frames]
        for picture, file in zip(
            pictures(reel.views[view][frames], reel.trips, bounds, STRIP_PX, reel.points_only),
            files,
            strict=True,
        ):
            picture.save(file, "PNG")
        return [file.getvalue() for file in files]

    strip = state.recall("strip", (reel, view), develop)
    cells = [cell for _ in range(STRIP_FRAMES // 2) for cell in st.columns(2, gap="xsmall")]
    for cell, frame, png in zip(cells, frames, strip, strict=False):
        cell.image(png, noise_label(reel.sigma_m[frame]).capitalize(), output_format="PNG")
