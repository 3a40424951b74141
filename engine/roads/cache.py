"""Where fetched roads and prepared networks are kept between runs."""

import os
from pathlib import Path


def cache_folder() -> Path:
    from pooch import os_cache

    return Path(os.environ.get("TRAJFORGE_CACHE") or os_cache("trajforge")) / "roads"
