"""Stylometry: how a text is written, as counts of hashed n-grams, and what those say about its writer."""
