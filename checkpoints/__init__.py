"""Models that ship with trajforge, a folder each."""
