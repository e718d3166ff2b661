"""Hugging Face chat models in this process. Its modules need the `local` extra."""
