"""Reads system prompts from the files that their authors keep."""

from tellsign.clones.prompts.prompt import without_variables
from tellsign.clones.prompts.reading import is_table, read_prompt, read_prompt_table, stored_kind

__all__ = ["is_table", "read_prompt", "read_prompt_table", "stored_kind", "without_variables"]
