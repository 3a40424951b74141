"""The script that Streamlit runs for every visitor: navigation, the sidebar and the chosen page."""

import time
from collections.abc import Callable
from importlib import import_module
from importlib.resources import files

import streamlit as st

from trajforge.dashboard import sidebar, state
from trajforge.dashboard.guard import guarded
from trajforge.dashboard.host import HOST
from trajforge.dashboard.maps.component import preload

PAGES = {
    "generate": "Generate",
    "heatmaps": "Heatmaps",
    "diffusion": "Diffusion",
    "steps": "Sampling steps",
    "usefulness": "Usefulness",
    "methods": "Methods",
    "roads": "Roads",
    "privacy": "Privacy",
    "your_data": "Your data",
}
MODULES = {name: f"trajforge.dashboard.{name}_page" for name in PAGES}
ASSETS = files("trajforge.assets")


def page(name: str) -> Callable[[], None]:
    """A page's module is imported when it is first opened, so that the first page waits for no other."""
    return lambda: import_module(MODULES[name]).show()


HOST.last_visited = time.monotonic()
st.set_page_config(page_icon=str(ASSETS / "icon.svg"), layout="wide", initial_sidebar_state=250)
st.logo(str(ASSETS / "logo.svg"), icon_image=str(ASSETS / "icon.svg"), size="large")
st.html(f"<style>{(ASSETS / 'dashboard.css').read_text(encoding='utf-8')}</style>")
chosen = st.navigation(
    [
        st.Page(page(name), title=title, url_path=name.replace("_", "-"), default=name == "generate")
        for name, title in PAGES.items()
    ],
    position="top",
)
st.set_page_config(page_title=f"{chosen.title} · trajforge")
with st.container(key="floating"):
    preload(key="preload")
    st.session_state["progress_slot"] = st.empty()
with guarded():
    with state.working("Opening the city"):
        HOST.loading.future.result()
    sidebar.show()
    chosen.run()
HOST.warm_pages(MODULES.values())
