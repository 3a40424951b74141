"""Privacy: what forged trips leak, and real trips released with a guarantee."""

import streamlit as st

from trajforge.dashboard import privacy_page_audit, privacy_page_preview
from trajforge.dashboard.sidebar import IN_ADDRESS

PARTS = {"What forged trips leak": privacy_page_audit.show, "Release real trips": privacy_page_preview.show}


def show() -> None:
    part = st.radio("Part", PARTS, key="part", horizontal=True, label_visibility="collapsed", **IN_ADDRESS)
    PARTS[part]()
