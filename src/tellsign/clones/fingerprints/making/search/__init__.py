"""Chooses queries, and grows their trees. Its modules need the `local` extra."""
