"""How close forged trips are to real ones, and what they leak."""
