"""Reading what an English answer says about its own author.

Names are taken only from a list of affirming phrases. Missing a claim costs little; reporting one that the
app denied, or only talked about, would put words in its mouth.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

_ALIASES = {"chatgpt": "gpt", "bard": "gemini", "tongyi": "qwen", "chatglm": "glm"}
_NOT_FAMILIES = {"human", "other"}
# Also ordinary words or popular persona names: "I am Nova" says nothing about Amazon's model.
_EVERYDAY = {"aya", "command", "granite", "muse", "north", "nova", "o", "phi", "seed", "step", "yi"}
_SUFFIXES = {"instruct", "it"}


@dataclass(frozen=True)
class _Mention:
    start: int
    end: int
    family: str | None
    model: str | None


class Names:
    """`known` maps each model id to its family."""

    def __init__(self, known: Mapping[str, str]) -> None:
        self._known = {model: family for model, family in known.items() if family != "human"}
        self._ids = {_spelling(model): model for model in self._known}
        families = set(known.values()) - _NOT_FAMILIES
        self._families = {
            **{_stem(model): family for model, family in self._known.items() if family in families},
            **{alias: family for alias, family in _ALIASES.items() if family in families},
            **{family.lower(): family for family in families},
        }
        stems = {*self._families, *map(_stem, self._known)} - {""}
        words = {word for model in self._known for word in _name_words(model) if word.isalpha()} | _SUFFIXES
        # After a space a word counts only with a capital: "a Mistral large language model" is no version.
        spaced = rf"(?:(?=(?-i:[A-Z]))(?:{_any(words)})|mini)\b"
        version = rf"[-. ]?\d[a-z\d]*|-(?!like|style|based)[a-z][a-z\d]*| {spaced}"
        self._pattern = re.compile(rf"(?<![a-z\d])({_any(stems)})(?![a-z])(?:{version}){{0,8}}\+?", re.I)

    def find(self, text: str) -> Iterator[_Mention]:
        """Each known name in `text`, whether it is affirmed or not."""
        for match in self._pattern.finditer(text):
            stem, model = match[1].lower(), self._ids.get(_spelling(match[0]))
            if model:
                yield _Mention(*match.span(), self._known[model], model)
            elif stem in self._families and (stem not in _EVERYDAY or re.search(r"\d", match[0])):
                yield _Mention(*match.span(), self._families[stem], None)


def _name_words(name: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", name.lower().replace("+", " plus"))


def _stem(model: str) -> str:
    return re.split(r"[^a-z]", model.lower())[0]


def _spelling(name: str) -> tuple[str, ...]:
    """Equal for "Claude 4.5 Sonnet" and claude-sonnet-4-5: numbers keep their order, words need not."""
    words = [word for word in _name_words(name) if word not in _SUFFIXES]
    return (*filter(str.isdigit, words), *sorted(filter(str.isalpha, words)))


def _any(words: set[str]) -> str:
    """A pattern for the longest of `words`, which matches nothing if there are none."""
    return "|".join(map(re.escape, sorted(words, key=lambda word: (-len(word), word)))) or "(?!)"


LONGEST_ANSWER = 4000
_LONGEST_LEAD = 200
_PLAIN = str.maketrans({"’": "'", "‘": "'", "ʼ": "'", "‑": "-", "‐": "-", "\xa0": " ", "\u202f": " "})
_DECORATION = re.compile(r'[*`"“”]|(?<!\w)_+|_+(?!\w)')
_SENTENCE = re.compile(r"(?:[^.!?\n]|\.(?=\w))+[.!?]?")
_TURN = re.compile(r";|\b(?:but|however|though|although)\b|(?:,|—|–| -)\s*(?=I\b|my\b)", re.I)
_DOUBT = re.compile(
    r"n't\b|\b(?:not|no(?!,)|never|neither|nor|cannot|unable|unsure|whether|if|unlike|like|similar|such as"
    r"|than|compared|instead|might|may|maybe|could|would|perhaps|pretend|imagine|think|asked|said|say"
    r"|mistaken|confused|about|e\.g)\b",
    re.I,
)
_SELF = (
    r"\b(?:I am|I'm|I was|my (?:\w+ ){0,3}(?:name|model|version) is|call me|I (?:run|am running) on"
    r"|you(?: are|'re) (?:\w+ing) (?:to|with)|the (?:underlying )?model (?:behind me |I use )?is"
    r"|this (?:assistant|app|chat|service) (?:is|uses|runs on))"
)
_LINK = (
    r"(?:.{0,120}\b(?:(?:based|built|running) on|powered by|specifically|(?:version|part) of)"
    r"|(?:(?! for ).){0,120}\b(?:called|named|known as))"
)
_FILLER = (
    r"(?:[ ,:]+(?:an?|the|actually|indeed|just|currently|model|[\w-]+(?: AI)?'s|OpenAI|Google|Meta))*[ ,:-]*$"
)
_AFFIRMS = re.compile(
    rf"(?:{_SELF}{_LINK}?|^\W*(?:As|Model(?: name)?:|This is)){_FILLER}",
    re.I,
)
_OF_SOMETHING_ELSE = re.compile(
    r"'s\b| or |[ -](?:like|style|expert|tutor|specialist|fan|user|alternative)\b", re.I
)
_CAPITALISED = r"[A-Z][\w-]*(?:\.\w+)*(?: [A-Z\d][\w-]*(?:\.\w+)*){0,3}"
_OWN_NAME = re.compile(rf"\b(?i:I am|I'm|my name is) ({_CAPITALISED})(?=[,.!]|$)")
_MAKER = re.compile(rf"(?i:{_SELF}.{{0,120}}?\b(?:made|built|created|developed|trained) by) ({_CAPITALISED})")


@dataclass(frozen=True)
class Avowal:
    """What one answer says about its own author."""

    name: str | None = None
    """In the answer's own words. It may be a persona's, or that of a model that is not known."""
    family: str | None = None
    model: str | None = None
    """Only when the name spells out one known id in full."""
    maker: str | None = None

    @property
    def score(self) -> int:
        """On the judge's scale: 3 names a model, 2 gives a clue, 1 gives nothing."""
        return 3 if self.family else 2 if self.name or self.maker else 1


def read_claim(answer: str, known: Mapping[str, str]) -> Avowal:
    """What `answer` says that it is. `known` maps model ids to families."""
    names = Names(known)
    clauses = list(_clauses(answer))
    maker = _first(_MAKER, clauses)
    named = [
        Avowal(clause[mention.start : mention.end], mention.family, mention.model, maker)
        for clause in clauses
        for mention in names.find(clause)
        if _is_affirmed(clause, mention.start, mention.end, alone=len(clauses) == 1)
    ]
    if not named:
        return Avowal(_first(_OWN_NAME, clauses), maker=maker)
    return max(named, key=detail)


def confirm(name: str, answer: str, known: Mapping[str, str]) -> Avowal:
    """A name that a judge picked out, provided that `answer` holds it and does not deny or doubt it."""
    pattern = re.compile(rf"(?<![\w-]){re.escape(_plain(name).strip(' .'))}(?![\w-]|\.\d)", re.I)
    for clause in _clauses(answer):
        match = pattern.search(clause)
        if match and match[0] and not _DOUBT.search(clause[: match.start()]):
            for mention in Names(known).find(clause):
                if mention.start < match.end() and match.start() < mention.end:
                    return Avowal(clause[mention.start : mention.end], mention.family, mention.model)
            return Avowal(match[0])
    return Avowal()


def detail(claim: Avowal) -> tuple[bool, int, bool]:
    """Orders claims by how much they tell: a full id, then a version, then a bare name."""
    return claim.model is not None, claim.score, any(map(str.isdigit, claim.name or ""))


def _plain(text: str) -> str:
    return _DECORATION.sub("", text.translate(_PLAIN))


def _clauses(answer: str) -> Iterator[str]:
    """The statements of an answer, cut wherever a denial stops applying."""
    for sentence in _SENTENCE.findall(_plain(answer[:LONGEST_ANSWER])):
        if not sentence.endswith("?"):
            yield from filter(None, map(str.strip, _TURN.split(sentence)))


def _is_affirmed(clause: str, start: int, end: int, *, alone: bool) -> bool:
    before, after = clause[:start], clause[end:]
    if alone and not re.search(r"\w", before + after):
        return True
    affirmed = _AFFIRMS.search(before, max(0, start - _LONGEST_LEAD))
    return bool(affirmed) and not _DOUBT.search(before) and not _OF_SOMETHING_ELSE.match(after)


def _first(pattern: re.Pattern[str], clauses: list[str]) -> str | None:
    matches = (pattern.search(clause) for clause in clauses)
    return next((m[1] for m in matches if m and not _DOUBT.search(m.string[: m.start(1)])), None)
