"""Reads system prompts from the files that their authors keep."""

from tellsign.clones.prompts.own_files import stored_kind
from tellsign.clones.prompts.prompt import without_variables
from tellsign.clones.prompts.reading import is_table, read_prompt, read_prompt_table

__all__ = ["is_table", "read_prompt", "read_prompt_table", "stored_kind", "without_variables"]
