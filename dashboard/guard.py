"""Errors as plain messages."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from trajforge.errors import TrajforgeError


def plain(text: object) -> str:
    """Text that Markdown shows as it is. Anything that a user named or wrote goes through here."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", str(text))


@contextmanager
def guarded() -> Iterator[None]:
    """End the block with a message instead of a traceback. Every page runs inside one."""
    try:
        yield
    except TrajforgeError as error:
        st.error(plain(error))
    except Exception:
        logging.getLogger(__name__).exception("A page failed")
        st.error("Something went wrong in trajforge itself. The server's terminal has the details.")
