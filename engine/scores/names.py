"""Each score in plain words, for the terminal, the dashboard and the report alike."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Name:
    label: str
    help: str


NAMES = {
    "js_traj": Name("Where trips go", "All points on a 16×16 grid: are the same districts busy?"),
    "js_origin": Name("Where trips start", "First points on a 16×16 grid."),
    "js_destination": Name("Where trips end", "Last points on a 16×16 grid."),
    "js_distance": Name("Trip length", "Is there the same mix of short and long trips?"),
    "js_fine": Name("Street-level detail", "All points on a 128×128 grid: are the same streets busy?"),
    "js_flow": Name("From where to where", "Start and end together, on a 4×4 grid each."),
    "js_duration": Name("Trip duration", "Is there the same mix of quick and slow trips?"),
    "js_speed": Name("Speed", "Speed between successive fixes, from standing to motorway."),
    "js_departure": Name("Hour of departure", "Do trips leave at the same hours, on the city's clocks?"),
    "on_road_points": Name("Points on a road", "The share of points within 15 m of a road."),
    "on_road_trips": Name(
        "Trips on roads throughout", "The share of trips with every point within 30 m of a road."
    ),
    "match_rate": Name(
        "Trips that can be driven",
        "The share of trips that map matching puts on one connected route, with every fix within 50 m of "
        "it and at most 1.3 times as long as the trip.",
    ),
    "divergence": Name("Divergence", "Jensen–Shannon, in base 2: 0 is identical, 1 has nothing in common."),
    "floor": Name(
        "Floor", "The same score for as many real trips. Two real samples differ too, and small ones by more."
    ),
    "ratio": Name("Ratio", "The score over its floor (taken as at least 0.005). 1.0 is as good as real."),
    "realism_ratio": Name(
        "Realism ratio",
        "How many times further from held-out real trips the forged ones are than other real trips would be, "
        "as the geometric mean of nine scores. 1.0 is as good as real.",
    ),
    "worst_ratio": Name(
        "Worst ratio", "The highest of the nine ratios, since a mean can hide one bad score."
    ),
    "membership_auc": Name(
        "Telling who was trained on",
        "The chance that a training trip is nearer to a forged one than a held-out trip is: 0.5 is a coin "
        "toss, 1.0 a copier. The limit is 0.55.",
    ),
    "near_copies": Name(
        "Near copies",
        "Real trips with a forged trip within 50 m all along. It fails if training trips have one more often "
        "than held-out trips, by over half a percentage point.",
    ),
    "closest_copies": Name(
        "Closest copies",
        "The same test on only the closest near copies, one real trip in a hundred. It finds a few true "
        "copies where many trips have a twin by chance.",
    ),
    "lone_places": Name(
        "Lone places",
        "Starts and ends with no other within 100 m, such as a remote house. It fails if forged trips start "
        "or end within 30 m of those trained on more often than of those held out.",
    ),
    "travel_time": Name(
        "Travel time", "Predicted from origin, destination and departure. Mean error on held-out real trips."
    ),
    "destination": Name(
        "Destination", "Predicted from the first third of a trip. Mean error on held-out real trips."
    ),
}
