"""Ways to forge trips, all behind one protocol."""
