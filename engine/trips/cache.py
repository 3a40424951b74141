"""Where downloads are kept between runs."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """TRAJFORGE_CACHE, or else the system's place for caches."""
    from pooch import os_cache

    return Path(os.environ.get("TRAJFORGE_CACHE") or os_cache("trajforge"))
