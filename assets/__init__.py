"""The logo and styles."""
