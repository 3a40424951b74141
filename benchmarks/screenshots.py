"""Make the docs' pictures in assets/: every page of the dashboard, and the denoising animation."""

import argparse
import io
from pathlib import Path

from driving import MODEL, Visitor, chromium, dashboard
from PIL import Image

import trajforge
from trajforge.dashboard.host import City
from trajforge.scores.animation import evenly, noise_label, pictures, to_gif

# By file name: the address, the theme, and a button to press first.
SHOTS = {
    "generate": ("?trips=4000", "dark", None),
    "side-by-side": ("?view=Side+by+side#12.6/41.157/-8.617", "light", None),
    "conditions": ("?trips=300&from=-8.5855,+41.1487&to=-8.6291,+41.1579#12.7/41.157/-8.607", "light", None),
    "heatmaps": ("heatmaps?trips=4000&grid=32×32", "light", None),
    "diffusion": ("diffusion?few=1,000", "dark", None),
    "steps": ("steps#13.2/41.152/-8.615", "light", "Measure time and quality"),
    "usefulness": ("usefulness", "light", None),
    "methods": ("methods", "dark", None),
    "roads": ("roads", "light", None),
    "privacy": ("privacy", "light", None),
    "your-data": ("your-data", "light", None),
}


def photograph(visitor: Visitor, address: str, button: str | None) -> Image.Image:
    page = visitor.open(address).page
    if button:
        page.get_by_role("button", name=button).click()
        page.get_by_text("Recommended").wait_for()
    if address.startswith("diffusion"):
        position = visitor.map().get_by_label("Position")
        position.fill(str(int(position.get_attribute("max")) // 2))
    visitor.settle()
    if page.locator(".trajforge-map").count():
        visitor.map()
        visitor.finish()
    page.wait_for_timeout(1500)
    if problems := visitor.problems():
        raise SystemExit(f"/{address} shows an error: {problems}")
    return Image.open(io.BytesIO(page.screenshot()))


def denoising_gif(name: str) -> bytes:
    model = trajforge.load(name)
    film = model.denoising(1000, method=model.methods[0], steps=None, eta=None, seed=0)
    kept = evenly(len(film.sigma_m), 16)
    frames = pictures(film.states[kept], film.trips, City(name, model).bounds, (640, 480))
    return to_gif(frames, [noise_label(sigma_m) for sigma_m in film.sigma_m[kept]], model.city.credit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*SHOTS, "denoising"], help="all by default")
    parser.add_argument("--model", default=MODEL, help="a model of Porto")
    parser.add_argument("--trips", type=Path, help="Porto's real trips")
    parser.add_argument("--roads", type=Path, help="Porto's roads")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "assets")
    options = parser.parse_args()
    model = str(Path(options.model).resolve()) if Path(options.model).is_dir() else options.model
    files = [f"--{name}={path.resolve()}" for name in ("trips", "roads") if (path := getattr(options, name))]
    if "denoising" in options.names:
        (options.out / "denoising.gif").write_bytes(denoising_gif(model))
    with chromium() as browser, dashboard(*files, model=model) as server:
        for name in filter(SHOTS.__contains__, options.names):
            address, theme, button = SHOTS[name]
            visitor = Visitor(browser, server, theme, reduced_motion="reduce")
            photograph(visitor, address, button).save(options.out / f"{name}.webp", quality=85)
            visitor.close()


if __name__ == "__main__":
    main()
