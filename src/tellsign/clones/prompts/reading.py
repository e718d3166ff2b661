"""From a file to the prompts in it, or to a refusal that says why there are none."""

from collections import Counter
from dataclasses import replace
from pathlib import Path, PurePath

from tellsign.clones.prompts.cards import embedded_card
from tellsign.clones.prompts.configs import is_written_as_prompt, listed_texts, prompts_in
from tellsign.clones.prompts.documents import (
    AS_TEXT,
    JSON_SUFFIXES,
    PROSE_SUFFIXES,
    parse_document,
    without_front_matter,
)
from tellsign.clones.prompts.modelfile import is_modelfile, modelfile_prompt
from tellsign.clones.prompts.own_files import kind_of, stored_kind
from tellsign.clones.prompts.prompt import Prompt
from tellsign.clones.prompts.tables import is_table, table_prompts
from tellsign.clones.prompts.variables import without_variables
from tellsign.errors import InputError
from tellsign.files import StrPath, read_text, tidy_prompt

_LARGEST_FILE = 4 << 20
_LARGEST_JSON = 128 << 20
"""A store's export of many prompts."""
_UNREAD = {
    "source code": ".py .js .mjs .ts .jsx .tsx .go .rs .java .kt .cs .rb .php .swift .sh .ps1 .ipynb",
    "a settings file of a kind that Tellsign does not read": ".env .ini .cfg .conf .properties .jsonc .json5",
    "a formatted document": ".rtf .pdf .doc .docx .odt .pages .html .htm",
}


def read_prompt(path: StrPath) -> str:
    """The one system prompt in a text file, Modelfile, config, character card or table.

    Template variables are kept, as the model reads something in their place: see `without_variables`.
    """
    prompts = {name: text for name, text in read_prompt_table(path).items() if text}
    if len(distinct := set(prompts.values())) > 1:
        raise InputError(
            f"{path} holds {len(distinct):,} different prompts; save the one that you mean as a .txt file, "
            "or check them all with `tellsign sweep`."
        )
    return distinct.pop()


def read_prompt_table(path: StrPath) -> dict[str, str]:
    """Every prompt in a file, in order, by a unique name. A table's row that has none gives an empty text."""
    return {prompt.name or "": prompt.text for prompt in read_prompts(path)}


def read_prompts(path: StrPath) -> list[Prompt]:
    """The same, with the authors and dates that a table has."""
    path = Path(path)
    _refuse_other_kinds(path, stored_kind(path))
    found = table_prompts(path) if is_table(path) else [Prompt(text, name) for name, text in _named(path)]
    if not any(character.isalpha() for prompt in found for character in without_variables(prompt.text)):
        raise InputError(f"{path} holds no prompt with words of its own.")
    prompts: dict[str | None, Prompt] = {}
    uses: Counter[str | None] = Counter()
    for prompt in found:
        unique = prompt.name
        while unique in prompts:
            uses[prompt.name] += 1
            unique = f"{prompt.name} ({uses[prompt.name] + 1})"
        prompts[unique] = replace(prompt, text=tidy_prompt(prompt.text), name=unique)
    return list(prompts.values())


def _named(path: Path) -> list[tuple[str, str]]:
    if path.suffix.lower() == ".png":
        return prompts_of(embedded_card(path), path.with_suffix(".json"))
    text = read_text(path, limit=_LARGEST_JSON if path.suffix.lower() in JSON_SUFFIXES else _LARGEST_FILE)
    _refuse_other_kinds(path, kind_of(text))
    return prompts_of(text, path)


def prompts_of(text: str, path: PurePath) -> list[tuple[str, str]]:
    """The named prompts in a file's text. The file's name is a hint at its form."""
    if is_modelfile(text, path):
        return [(path.name, modelfile_prompt(text, path))]
    document = parse_document(text, path)
    if document is None or isinstance(document, str):
        return [(path.name, document or without_front_matter(text))]
    found = prompts_in(document)
    if is_written_as_prompt(document, found, is_text_file=path.suffix.lower() in PROSE_SUFFIXES):
        return [(path.name, text)]
    if not (found := found or listed_texts(document)):
        raise InputError(
            f"{path} holds no system prompt under a usual name, such as `system_prompt`, `instructions` or a "
            f"message with the role `system` (a file's name or a word or two does not count); {AS_TEXT}."
        )
    return [(prompt.name or path.name, prompt.text) for prompt in found]


def _refuse_other_kinds(path: Path, stored: str | None) -> None:
    if stored:
        raise InputError(f"{path} is a Tellsign {stored}, or a damaged part of one, and not a prompt.")
    for kind, suffixes in _UNREAD.items():
        if (path.suffix or path.name).lower() in suffixes.split():
            raise InputError(f"{path} is {kind}; {AS_TEXT}.")
