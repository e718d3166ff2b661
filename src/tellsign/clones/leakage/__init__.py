"""The clone check that needs only the prompt: apps repeat their own prompt's wording in ordinary answers."""
