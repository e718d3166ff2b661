"""Prompt leakage: an app repeats its system prompt's phrases and figures in ordinary answers."""
