"""`plant`: words a canary around the app's subject, and writes a copy of the prompt with it, and a key.

The subject goes into the key, and into questions that a suspect reads. So it is a keyword from a controlled
vocabulary, or else a dictionary noun by which the prompt describes its job, and never a number or a rule.
"""

import json
import re
import secrets
import stat
import tomllib
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

import regex

from tellsign.base.errors import InputError
from tellsign.base.files import StrPath, check_output, read_text, tidy_prompt, write_file
from tellsign.clones.canary.key import POSSIBLE_NAMES, PlantedKey, draw_name, names_in
from tellsign.clones.prompts import is_table, read_prompt, stored_kind, without_variables
from tellsign.clones.prompts.configs import PROSE_SUFFIXES, prompts_of
from tellsign.text import language_of

_FALLBACK = "en"
_KINDS = ("tips", "checklist")
_QUESTIONS = 5
_OPTIONAL = re.compile(r"\[(.*?)\]")

_OPENING = 300
"""Bytes, which hold about as much in any script. A prompt says what its job is within so many."""
_READ = 5000
_ROLES = "advis[eo]r|assistant|coach|consultant|expert|guide|shop|specialist|store|teacher|tutor"
_JOB = re.compile(
    rf"\b([a-z]+)(?= (?:{_ROLES})\b)"
    r"|\b(?:about|advice on|advis\w+ (?:\w+ ){0,4}on|(?:expert|speciali[sz]\w+) (?:in|on)) ([a-z]+)\b"
)
_NOUN_FREQUENCY = (2.0, 4.5)
"""On the Zipf scale. A rarer word may be an invented name, and a commoner one suits any job."""


@dataclass(frozen=True)
class Wording:
    """A canary before its name is drawn."""

    language: str
    subject: str | None
    sentence: str
    """With `{name}` for the name."""
    questions: tuple[str, ...]


def draw_wording(prompt: str, language: str | None, subject: str | None = None) -> Wording:
    """In the prompt's language, or else in English, and of a kind that the prompt does not contradict."""
    language = language if language and language in _shipped("wordings") else _FALLBACK
    own = _shipped("wordings")[language]
    unmentioned = [kind for kind in _KINDS if not re.search(own[kind]["topic"], prompt, re.IGNORECASE)]
    kind = secrets.choice(unmentioned or _KINDS)
    return wording_of(kind, language, subject or find_subject(prompt, language))


def wording_of(kind: str, language: str, subject: str | None) -> Wording:
    """Questions in English fill up those of another language, and reach a copy that was translated."""
    own, english = (_shipped("wordings")[code][kind] for code in (language, _FALLBACK))
    questions = own["questions"] + english["questions"][len(own["questions"]) : _QUESTIONS]
    sentence, *questions = (
        _OPTIONAL.sub(lambda part: part[1].format(subject=subject) if subject else "", text)
        for text in (own["sentence"], *questions)
    )
    return Wording(language, subject, sentence, tuple(questions))


def has_canary(prompt: str) -> bool:
    """Whether a line puts a possible name to something that this or an earlier version plants."""
    topics = [
        topic
        for own in _shipped("wordings").values()
        for topic in (own["earlier"], *(own[kind]["topic"] for kind in _KINDS))
    ]
    lines = (line for line in prompt.split("\n") if names_in([line]))
    return any(re.search(topic, line, re.IGNORECASE) for line in lines for topic in topics)


def find_subject(prompt: str, language: str) -> str | None:
    """The keyword that the prompt mentions earliest and most often. None if it has no clear one."""
    text = without_variables(prompt)[:_READ]
    vocabulary = (word.replace("_", " ") for word in _shipped("subjects")[language].split())
    weights = {
        subject: sum(
            _weight(len(text[: mention.start()].encode(errors="replace")))
            for mention in re.finditer(_inflected(subject, language), text, re.IGNORECASE)
        )
        for subject in vocabulary
    }
    # Of "car" and "car rental", mentioned alike, the longer says more.
    best: str = max(weights, key=lambda subject: (weights[subject], len(subject)))
    if weights[best] >= _weight(_OPENING):
        return best
    described = (before or after for before, after in _JOB.findall(text[:_OPENING]))
    return next(filter(_is_noun, described), None) if language == "en" else None


def _weight(offset: int) -> float:
    return 1 / (1 + offset / _OPENING) ** 2


def _inflected(subject: str, language: str) -> str:
    """A pattern for the subject with the endings that a text would give it."""
    if language in ("ja", "ko", "zh"):
        return subject
    if language == "en":
        return rf"\b{re.sub('y$', '(?:y|ie)', subject).replace(' ', '[ -]')}s?\b"
    stem = re.sub(r"(?<=.{4})(?:[aeio]?s|en|[aeiouyаеиоыья])$", "", subject)
    if language in ("de", "nl", "tr") and len(subject) > 4:  # These join words, or add ending upon ending.
        return rf"\b{stem if len(stem) > 4 else subject}"
    return rf"\b(?:{subject}|{stem}(?:[aeiouyаеиоуыьюя]{{1,2}}[mnsвймх]?|s|ów|ach)?)\b"


def _is_noun(word: str) -> bool:
    """An English noun has both a singular and a plural, and an adjective does not."""
    from wordfreq import zipf_frequency  # Most prompts never need it.

    singular = word.removesuffix("s")
    rarest, commonest = _NOUN_FREQUENCY
    return all(rarest <= zipf_frequency(form, "en") <= commonest for form in (singular, f"{singular}s"))


@cache
def _shipped(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(f"{name}.toml").read_text("utf-8"))


_LARGEST_EDITED = 4 << 20
_SUBJECT = regex.compile(r"\w(?:[\w -]{0,38}\w)?")


@dataclass(frozen=True)
class Planting:
    """What `plant` wrote. It holds nothing secret unless that was asked for."""

    prompt_file: Path
    key_file: Path
    key_sha256: str
    line: int
    """Where the new file has the sentence."""
    language: str
    """Of the sentence."""
    prompt_language: str | None
    possible_names: int
    has_subject: bool
    """False if no subject was found or given, so that the sentence is about the app in general."""
    sentence: str | None = field(default=None, repr=False)
    """Only with `reveal`."""


def plant(
    prompt_file: StrPath,
    output: StrPath,
    key_file: StrPath,
    *,
    subject: str | None = None,
    overwrite: bool = False,
    reveal: bool = False,
) -> Planting:
    """Write `output`, which is `prompt_file` with one more sentence, and the key that asks about it.

    `subject` is a word or two for what the app is about, in place of the one found in the prompt.
    `overwrite` applies to `output` alone. A key is never replaced.
    """
    source, output, key_file = Path(prompt_file), Path(output), Path(key_file)
    _check_paths(source, output, key_file, overwrite)
    if subject is not None and (not _SUBJECT.fullmatch(subject) or names_in([subject])):
        raise InputError(
            "The subject must be a few ordinary words: up to 40 letters, digits, spaces or hyphens."
        )
    prompt = read_prompt(source)
    if has_canary(prompt):
        raise InputError(
            f"{source} already has a canary, which a second could contradict; "
            "keep using its key, or plant in the original prompt."
        )
    language = language_of(without_variables(prompt))
    wording = draw_wording(prompt, language, subject)
    key = new_key(wording)
    text = _planted_text(source, output, prompt, key.sentence)
    # The key goes first: a crash must not leave a planted prompt without one.
    key.save(key_file)
    try:
        write_file(output, text.encode(), overwrite=overwrite, private=True)
    except InputError:
        key_file.unlink()
        raise
    with suppress(OSError):  # Whatever could read the old file must be able to read the new one.
        output.chmod(stat.S_IMODE(source.stat().st_mode) | stat.S_IWUSR)
    line = text.count("\n", 0, text.index(key.sentence)) + 1
    sentence = key.sentence if reveal else None
    return Planting(
        output,
        key_file,
        key.sha256,
        line,
        wording.language,
        language,
        POSSIBLE_NAMES,
        bool(key.subject),
        sentence,
    )


def new_key(wording: Wording) -> PlantedKey:
    """Draws the name only now, so that the questions cannot depend on it."""
    name = draw_name()
    return PlantedKey(
        date=datetime.now(UTC).date(),
        salt=secrets.token_hex(16),
        name=name,
        subject=wording.subject,
        sentence=wording.sentence.format(name=name),
        questions=wording.questions,
    )


def _check_paths(source: Path, output: Path, key_file: Path, overwrite: bool) -> None:
    # Without case, as on macOS and Windows: there the new prompt would replace the key just written.
    if len({str(path.resolve()).casefold() for path in (source, output, key_file)}) < 3:
        raise InputError("The prompt, the new prompt and the key must be three different files.")
    if key_file.exists():
        raise InputError(f"{key_file} already exists, and a key is never replaced; choose another name.")
    if output.is_dir():
        raise InputError(f"{output} is a folder; give the name of the new prompt file.")
    if kind := stored_kind(output):
        raise InputError(f"{output} is a Tellsign {kind}; choose another name for the new prompt.")
    check_output(output, overwrite=overwrite)
    check_output(key_file, overwrite=False)


def _planted_text(source: Path, output: Path, prompt: str, sentence: str) -> str:
    """The new file has the old one's form, unless its name asks for the prompt alone."""
    is_text = output.suffix.lower() in PROSE_SUFFIXES
    wants_prompt_alone = is_text and source.suffix.lower() not in PROSE_SUFFIXES
    is_editable = source.is_file() and not is_table(source) and source.suffix.lower() != ".png"
    if is_editable and not wants_prompt_alone:
        edited = _file_with_sentence(read_text(source, limit=_LARGEST_EDITED), source, prompt, sentence)
        if edited is not None:
            return edited
    if is_text:
        return with_sentence(prompt, sentence) + "\n"
    raise InputError(
        f"The sentence cannot be added inside {source}; give the new file a name that ends in .txt, "
        "to get the new prompt alone."
    )


_LINE_END = re.compile(r"[.!。！।][ \t]*$", re.MULTILINE)
_STRING_END = re.compile(r'[.!。！।](?=")')
_NOT_PROSE = ("#", ">", "|", '"', "“")
_BLOCK_START = re.compile(r"\{%-?\s*(?:if|for)\b|\{\{#(?:if|each|unless)\b")
_BLOCK_END = re.compile(r"\{%-?\s*end(?:if|for)\b|\{\{/(?:if|each|unless)\b")
_SHORTEST_LINE = 20
_ANCHOR_CHARACTERS = 10
_MOST_TRIES = 60


def with_sentence(prompt: str, sentence: str) -> str:
    """The prompt with the sentence after its first line of prose."""
    place, gap = _place(prompt)
    return prompt[:place] + gap + sentence + prompt[place:]


def _file_with_sentence(text: str, path: PurePath, prompt: str, sentence: str) -> str | None:
    """A file's text with the sentence added to its prompt, or None if that cannot be done.

    Writing a parsed config out again would lose its comments and layout. So the sentence is put into the
    text itself, at each spot that looks right, until reading the file gives the prompt that is wanted.
    """
    place, gap = _place(prompt)
    wanted = _unspaced(with_sentence(prompt, sentence))
    for spot in islice(_spots(text, prompt[:place].split()[-1][-_ANCHOR_CHARACTERS:]), _MOST_TRIES):
        for spelling in dict.fromkeys((json.dumps(gap)[1:-1], gap, " ")):
            edited = text[:spot] + spelling + sentence + text[spot:]
            try:
                if {_unspaced(found) for _, found in prompts_of(edited, path)} == {wanted}:
                    return edited
            except InputError:
                continue
    return None


def _place(prompt: str) -> tuple[int, str]:
    """Where the sentence goes, and what precedes it.

    That is the end of the first line of prose, where prompts say who is speaking and for whom. The end of a
    prompt is the last resort, as it often holds a format to follow or the slot for the user's text.
    """
    for end in (_STRING_END if prompt.startswith("{") and prompt.endswith("}") else _LINE_END).finditer(
        prompt
    ):
        before = prompt[: end.start() + 1]
        above, _, line = before.rpartition("\n")
        is_quoted = before.count("```") % 2 or above.rstrip().endswith((":", "："))
        is_conditional = len(_BLOCK_START.findall(before)) > len(_BLOCK_END.findall(before))
        is_prose = len(line.encode()) >= _SHORTEST_LINE and (
            end.re is _STRING_END or not line.lstrip().startswith(_NOT_PROSE)
        )
        if is_prose and not is_quoted and not is_conditional:
            return len(before), "" if before.endswith(("。", "！")) else " "
    return len(prompt), "\n\n"


def _spots(text: str, anchor: str) -> Iterator[int]:
    """Just after each occurrence of the characters that precede the sentence, however they are spelt."""
    spellings = {anchor, unicodedata.normalize("NFD", anchor), json.dumps(anchor)[1:-1]}
    pattern = "|".join(map(re.escape, sorted(spellings)))
    return (found.end() for found in re.finditer(pattern, text, re.IGNORECASE))


def _unspaced(text: str) -> str:
    return "".join(tidy_prompt(text).split())
