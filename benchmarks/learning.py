"""Default training on a whole city or on samples of it: the scorecard in a line each.

python benchmarks/learning.py chengdu
python benchmarks/learning.py porto --trips 500 2000 --seeds 5 --minutes 0.5
"""

import argparse
from collections.abc import Iterator

from timing import DATA

import trajforge
from trajforge.methods import DEFAULT
from trajforge.saved import Record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("city", choices=["porto", "chengdu", "san_francisco"])
    parser.add_argument("--trips", type=int, nargs="+", default=[10**9], help="sample sizes; all by default")
    parser.add_argument("--seeds", type=int, default=1, help="of the sample, the holdout and the weights")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--roads", action="store_true", help="add road scores")
    options = parser.parse_args()
    real = trajforge.read_trips(next((DATA / options.city).glob("trips.*")))
    roads = DATA / options.city / "roads.geojson" if options.roads else None
    for size in options.trips:
        for seed in range(options.seeds):
            trips = real.sample(size, seed)
            record = trajforge.train(trips, minutes=options.minutes, seed=seed, roads=roads).records[DEFAULT]
            print(f"{options.city}, {len(trips):,} trips, seed {seed}:", *facts(record), flush=True)


def facts(record: Record) -> Iterator[str]:
    card = record.scorecard
    yield f"{record.minutes} minutes on {record.device}, {record.trips_per_s:,.0f} trips a second;"
    yield f"realism ratio {card.realism_ratio:.2f}, worst {card.worst_ratio:.2f} ({card.worst_score});"
    yield f"audit {'passed' if card.leakage.passed else 'FAILED'}, AUC {card.scores['membership_auc']:.3f};"
    for name, task in card.usefulness.items():
        yield f"{name} {task.ratio:.2f} ({task.forged:.0f} {task.unit}, constant {task.constant:.0f});"
    for key, own in (card.real_road_scores or {}).items():
        yield f"{key} {card.scores[key]:.3f} of {own:.3f};"
    yield from card.notes


if __name__ == "__main__":
    main()
