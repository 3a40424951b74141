"""The words that go with a release. They are made from public settings and times, never from a position."""

from textwrap import fill

import numpy as np

from trajforge.privacy.budget import CLAMP, Budget, Guarantee, Order

DEPARTURE_GRID_S = 900


def statement(guarantee: Guarantee, order: Order, by_person: bool) -> str:
    epsilon, radius_m = guarantee.epsilon, guarantee.radius_m
    method = {
        "noise-first": "Laplace noise on a few waypoints, from which a BiLSTM rebuilds each trip.",
        "paper": (
            f"A BiLSTM predicts each fix, the prediction is kept within {CLAMP * guarantee.step_m:g} m of "
            "the fix, and Laplace noise is added."
        ),
        "plain": "Laplace noise on every fix.",
    }
    budget = (
        "The budget is a person's: the bound holds for all of one person's or vehicle's trips in this "
        "release together."
        if by_person
        else "The budget is a trip's, as the data names no people. Repeated trips add up: someone with n "
        f"trips here, such as a daily commute, has ε = n × {epsilon:g}."
    )
    paragraphs = [
        f"Privacy statement: geo-indistinguishability with ε = {epsilon:g} at {radius_m:g} m",
        f"Two trips with the same times, whose fixes lie pairwise within {radius_m:g} m, give any release "
        f"with probabilities within a factor of e^{epsilon:g}. It weakens in step with distance: within "
        f"{10 * radius_m:,.10g} m the factor is e^{10 * epsilon:g}.",
        budget,
        "Not hidden: that a trip took place, its times, and the part of town. Each further release of the "
        "same trips spends the budget again.",
        f"Method ({order}): {method[order]} The noise came from the system's entropy, with no seed. Ids were "
        "replaced, the order was shuffled, other columns were dropped, and departures were rounded to "
        f"{DEPARTURE_GRID_S // 60} minutes.",
    ]
    return "\n\n".join(fill(paragraph, 100) for paragraph in paragraphs) + "\n"


def forecast(budget: Budget) -> str:
    """What error to expect, for whoever is about to release."""
    trips, shared = budget.trips, budget.trips_an_owner
    error_m = budget.expected_error_m
    words = f"Expect a mean error of about {_roughly(error_m.mean())} over {len(trips):,} trips"
    words += ", if they move like city taxis." if budget.order == "noise-first" else "."
    if shared.max() > 1:
        words += (
            f" Trips of one person, vehicle or track share one ε of {budget.guarantee.epsilon:g}: "
            f"{shared.mean():,.1f} trips on average and {shared.max():,} at most, where the error will be "
            f"about {_roughly(error_m[budget.owners == shared.argmax()].mean())}."
        )
    if np.median(budget.noise_m) > 1000:
        words += " Little of the routes will survive. Fewer trips a person, or a larger ε, would keep more."
    return words


def _roughly(metres: float) -> str:
    metres = float(f"{metres:.2g}")
    return f"{metres:g} m" if metres < 1000 else f"{metres / 1000:,g} km"
