"""The default method's denoiser: scaling, features and loss around DriverNet.

The state is (3, fixes) in metres: east, north, and progress along the trip's route. All three take the
same noise. As in Karras et al. (2022), the network's inputs and targets have about unit variance at every
noise level, and it only corrects a linear guess that is already right for Gaussian data.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from trajforge.diffusion.course import STREET_TRAITS, TRIP_TRAITS, Course
from trajforge.nets.street_field import StreetField
from trajforge.nets.traj_unet import DriverNet

DETAIL_BELOW = 10.0
"""Noise of more than this many times `stray_m` hides the street's detail, so the second pass is skipped."""


class Denoiser(nn.Module):
    def __init__(
        self, step_m: float, stray_m: float, fields: Sequence[StreetField], widths: Sequence[int]
    ) -> None:
        """`step_m` is the city's mean distance between fixes, `stray_m` their usual distance from a route."""
        super().__init__()
        self.step_m, self.stray_m = step_m, stray_m
        self.fields = nn.ModuleList(fields)
        self.cells_m = [field.cell_m for field in fields]
        self.net = DriverNet(
            timing=11 + STREET_TRAITS,
            street=9 + STREET_TRAITS + 3 * len(fields),
            context=TRIP_TRAITS + 7,
            outputs=4 + len(fields),
            widths=widths,
        )

    def forward(self, x: Tensor, sigma: Tensor, course: Course) -> Tensor:
        """The expected clean state. `sigma` has one entry, or one a fix."""
        progress_m, carried = self._time(x, sigma, course)
        return torch.stack([*self._place(x, sigma, course, progress_m.detach(), carried), progress_m])

    def loss(self, clean: Tensor, sigma: Tensor, noise: Tensor, course: Course) -> Tensor:
        """Squared error against the error to expect at each noise level, so that all levels count alike."""
        error = (self(clean + sigma * noise, sigma, course) - clean).square()
        doubt = self._doubt_m(sigma, course).square()
        timing = error[2] / doubt.clamp(min=1e-6) * (doubt > 0)
        place = (error[0] + error[1]) / (self._kept(sigma) * sigma.square() + 0.5 * doubt)
        return torch.mean(timing + 0.25 * place * (sigma < DETAIL_BELOW * self.stray_m))

    def _doubt_m(self, sigma: Tensor, course: Course) -> Tensor:
        """How well a noisy state fixes progress, were it a random walk pinned at both ends."""
        bridge = course.before * course.after / (course.before + course.after) * self.step_m**2
        walk = sigma.square() * torch.rsqrt(1 + (1.5 * sigma / self.step_m).square())
        return torch.sqrt(bridge * walk / (bridge + walk))

    def _kept(self, sigma: Tensor) -> Tensor:
        """The share of a fix's distance from its route that is signal."""
        return self.stray_m**2 / (self.stray_m**2 + sigma.square())

    def _time(self, x: Tensor, sigma: Tensor, course: Course) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        step_m, doubt_m = self.step_m, self._doubt_m(sigma, course)
        free = doubt_m > 0
        lead_m = (x[2] - course.expected_m) * free
        reach = (sigma / step_m).square() / (0.5 + sigma / step_m)
        near, far = course.blur(lead_m, reach), course.blur(lead_m, 2.5 * reach)
        smooth_m = (near + far) / 2 * free
        guess_m = course.expected_m + smooth_m
        street = course.street(guess_m)
        along_m, left_m = street.frame(x[0] - street.x_m, x[1] - street.y_m)
        stride_m, blur_m = (
            course.ahead(course.expected_m + lead_m),
            torch.sqrt(sigma.square() + self.stray_m**2),
        )
        features = [
            (lead_m - smooth_m) / sigma,
            (near - far) / (doubt_m + 0.1 * sigma),
            _squash(smooth_m / (2 * step_m)),
            _squash(stride_m / (2 * sigma)),
            stride_m * torch.rsqrt(2 * sigma.square() + step_m**2),
            course.ahead(guess_m) / step_m,
            course.ahead(course.expected_m) / step_m,
            along_m / blur_m,
            left_m / blur_m,
            _squash(guess_m / (2 * doubt_m + 1)),
            _squash((course.length_m - guess_m) / (2 * doubt_m + 1)),
            *street.traits,
        ]
        level = torch.log(sigma / step_m).expand(len(guess_m))
        waves = [wave(level * pace) for pace in (0.6, 1.2, 2.4) for wave in (torch.sin, torch.cos)]
        context = torch.cat([course.traits, torch.stack([level / 2, *waves]).T], dim=1)
        correction, carried = self.net.time(torch.stack(features).T, context)
        return guess_m + doubt_m * correction, carried

    def _place(
        self, x: Tensor, sigma: Tensor, course: Course, progress_m: Tensor, carried: tuple[Tensor, Tensor]
    ) -> tuple[Tensor, Tensor]:
        street, kept = course.street(progress_m), self._kept(sigma)
        off_x, off_y = x[0] - street.x_m, x[1] - street.y_m
        x_m, y_m = street.x_m + kept * off_x, street.y_m + kept * off_y
        if len(sigma) == 1 and sigma >= DETAIL_BELOW * self.stray_m:
            return x_m, y_m
        spread_m, blur_m = kept.sqrt() * sigma, torch.sqrt(sigma.square() + self.stray_m**2)
        readings = [field(x_m, y_m) for field in self.fields]
        shifts = [street.frame(east, north) for east, north, _ in readings]
        stride_m = course.ahead(progress_m)
        features = [
            *street.frame(off_x / blur_m, off_y / blur_m),
            *(_squash(part / (2 * sigma)) for part in street.frame(course.ahead(off_x), course.ahead(off_y))),
            *(_squash(part / (2 * sigma)) for part in street.frame(course.ahead(x[0]), course.ahead(x[1]))),
            _squash(stride_m / (2 * sigma)),
            stride_m / self.step_m,
            (x[2] - progress_m) / sigma,
            *street.traits,
            *(part for shift in shifts for part in shift),
            *(density for _, _, density in readings),
        ]
        along, left, keep_along, keep_left, *gates = self.net.place(torch.stack(features).T, carried).T
        along_m = (along + keep_along * features[0]) * spread_m
        left_m = (left + keep_left * features[1]) * spread_m
        for gate, (_, shift), cell_m in zip(gates, shifts, self.cells_m, strict=True):
            left_m = left_m + gate * shift * spread_m.clamp(max=cell_m)
        return (
            x_m + along_m * street.east - left_m * street.north,
            y_m + along_m * street.north + left_m * street.east,
        )


def _squash(x: Tensor) -> Tensor:
    """Linear near 0 and flat far from it, so that a stop stands out at any noise level."""
    return 2 * x / (1 + x.abs())
