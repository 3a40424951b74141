"""Road networks and map matching."""
