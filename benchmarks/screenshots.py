"""Make the pictures in assets/: every page of the dashboard, and the denoising animation.

The dashboard is given no real trips, so no picture can show one.
"""

import argparse
import io
from pathlib import Path

from driving import MODEL, Visitor, chromium, dashboard
from PIL import Image

import trajforge
from trajforge.dashboard.host import City
from trajforge.scores.animation import evenly, noise_label, pictures, to_gif

# By file name: the address and the theme.
SHOTS = {
    "dashboard.png": ("?trips=4000", "dark"),
    "side-by-side.webp": ("?trips=4000&view=Side+by+side#12.6/41.157/-8.617", "light"),
    "conditions.webp": ("?trips=300&from=-8.5855,+41.1487&to=-8.6291,+41.1579#12.7/41.157/-8.607", "light"),
    "heatmaps.webp": ("heatmaps?trips=4000&grid=32×32", "light"),
    "diffusion.webp": ("diffusion?few=1,000", "dark"),
    "steps.webp": ("steps#13.2/41.152/-8.615", "light"),
    "usefulness.webp": ("usefulness?trips=4000", "light"),
    "methods.webp": ("methods", "dark"),
    "roads.webp": ("roads", "light"),
    "privacy.webp": ("privacy", "light"),
    "your-data.webp": ("your-data", "light"),
}
GIF = "denoising.gif"
GIF_FRAMES = 16
GIF_PX = (640, 480)


def photograph(visitor: Visitor, address: str) -> Image.Image:
    page = visitor.open(address).page
    if address.startswith("steps"):
        page.get_by_role("button", name="Measure time and quality").click()
        page.get_by_text("Recommended").wait_for()
    if address.startswith("diffusion"):
        position = visitor.map().get_by_label("Position")
        position.fill(str(int(position.get_attribute("max")) // 2))
        position.blur()
    visitor.settle()
    if page.locator(".trajforge-map").count():
        visitor.map()
        visitor.finish()
    page.wait_for_timeout(1500)  # for Plotly, which draws after the script has ended
    if problems := visitor.problems():
        raise SystemExit(f"/{address} shows an error: {problems}")
    return Image.open(io.BytesIO(page.screenshot())).convert("RGB")


def denoising_gif(name: str) -> bytes:
    model = trajforge.load(name)
    film = model.denoising(1000)
    kept = evenly(len(film.sigma_m), GIF_FRAMES)
    frames = pictures(film.states[kept], film.trips, City(name, model).bounds, GIF_PX)
    return to_gif(frames, [noise_label(sigma_m) for sigma_m in film.sigma_m[kept]], model.city.credit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*SHOTS, GIF], help="file names; all by default")
    parser.add_argument("--model", default=MODEL, help="a model of Porto")
    parser.add_argument("--roads", type=Path, help="Porto's roads, for the Roads page")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "assets")
    options = parser.parse_args()
    model = str(Path(options.model).resolve()) if Path(options.model).is_dir() else options.model
    if GIF in options.names:
        (options.out / GIF).write_bytes(denoising_gif(model))
    roads = ["--roads", options.roads.resolve()] if options.roads else []
    with chromium() as browser, dashboard(*roads, model=model) as server:
        for name in (name for name in options.names if name != GIF):
            address, theme = SHOTS[name]
            visitor = Visitor(browser, server, theme, reduced_motion="reduce")
            photograph(visitor, address).save(options.out / name, quality=85, optimize=True)
            visitor.close()


if __name__ == "__main__":
    main()
