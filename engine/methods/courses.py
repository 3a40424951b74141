"""From guides in NumPy to the batches of tensors that the denoiser reads."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from trajforge.diffusion.course import Course
from trajforge.methods.guides import Guides
from trajforge.trips.arrays import Floats, Ints, offsets_of, places_in, spans


def lay_course(
    guides: Guides, counts: Ints, hour: Floats, cadence_s: float, spacing_m: float, device: torch.device
) -> Course:
    def tensor(values: Floats) -> Tensor:
        return torch.from_numpy(values.astype(np.float32, order="C")).to(device)

    rows = (guides.length_m / spacing_m).astype(np.int64) + 3
    # Laid in parts, as the work takes five times the table's memory.
    parts = np.array_split(np.arange(len(counts)), min(len(counts), 1 + rows.sum() // 500_000))
    trip = np.repeat(np.arange(len(counts)), counts)
    before = places_in(counts)
    after = counts[trip] - 1 - before
    angle, delay = hour * (2 * np.pi / 24), (counts - 1) * cadence_s / (guides.usual_s + cadence_s)
    of_trip = np.stack([np.sin(angle), np.cos(angle), 2 * np.log(delay), np.log(counts / 30)], axis=1)
    traits = np.column_stack(
        [of_trip[trip], 2 / (1 + before), 2 / (1 + after), 2 * before / (before + after) - 1]
    )
    return Course(
        torch.cat([tensor(_route_table(guides[part], rows[part], spacing_m)) for part in parts]),
        spacing_m,
        torch.from_numpy(offsets_of(rows)[trip]).to(device),
        tensor(guides.length_m[trip]),
        tensor(guides.expected_m(counts)),
        tensor(before.astype(float)),
        tensor(after.astype(float)),
        tensor(traits),
    )


def _route_table(guides: Guides, rows: Ints, spacing_m: float) -> Floats:
    """Each guide at even distances: position, direction, and the traits of its street."""
    place = places_in(rows)
    at_m = np.repeat(guides.start_m, rows) + np.minimum(place * spacing_m, np.repeat(guides.length_m, rows))
    pace, stopping, traffic = guides.street.T
    columns = (*guides.xy_m.T, np.log(pace * 7), 5 * stopping - 1, np.log(traffic) / 2 - 2)
    x_m, y_m, pace, stopping, traffic = (np.interp(at_m, guides.along_m, column) for column in columns)
    row = np.arange(len(place))
    behind, ahead = row - np.minimum(place, 2), row + np.minimum(np.repeat(rows, rows) - 1 - place, 2)
    east, north = ((axis[ahead] - axis[behind]) / (4 * spacing_m) for axis in (x_m, y_m))
    bend = 2 * (east[behind] * north[ahead] - north[behind] * east[ahead])
    return np.stack(
        [x_m, y_m, east, north, pace, stopping, traffic, bend, stopping[ahead] - stopping[behind]], 1
    )


@dataclass(frozen=True)
class Examples:
    """Real trips on their own guides, from which training draws its batches."""

    course: Course
    clean: Tensor
    """(3, fixes)"""
    counts: Ints

    def batch(self, trips: Ints) -> tuple[Tensor, Course]:
        counts, course = self.counts[trips], self.course
        fixes = spans(offsets_of(self.counts)[trips], counts)
        at = torch.from_numpy(fixes).to(self.clean.device)
        each_fix = (
            course.first_row,
            course.length_m,
            course.expected_m,
            course.before,
            course.after,
            course.traits,
        )
        return self.clean[:, at], Course(course.table, course.spacing_m, *(tensor[at] for tensor in each_fix))
