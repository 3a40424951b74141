"""Ways to forge trips, all behind one protocol."""

from importlib import import_module
from typing import TYPE_CHECKING

from trajforge.errors import RequestError

if TYPE_CHECKING:
    from trajforge.methods.protocol import Method

DEFAULT = "diff-traj"

# Each method's module and class, imported on first use.
_HOMES = {
    "diff-traj": ("diff_traj", "DiffTraj"),
    "diff-traj-paper": ("diff_traj_paper", "DiffTrajPaper"),
    "diff-no-unet": ("diff_traj_paper", "DiffNoUnet"),
    "diff-scatter": ("diff_traj_paper", "DiffScatter"),
    "vae": ("vae", "Vae"),
    "trajgan": ("trajgan", "TrajGan"),
    "rp": ("perturbation", "RandomPerturbation"),
    "gp": ("perturbation", "GaussianPerturbation"),
}

NAMES = tuple(_HOMES)


def method_named(name: str) -> "type[Method]":
    if name not in _HOMES:
        raise RequestError(f"There is no method {name!r}. Choose from {', '.join(NAMES)}.")
    module, attribute = _HOMES[name]
    method: type[Method] = getattr(import_module(f"trajforge.methods.{module}"), attribute)
    return method
