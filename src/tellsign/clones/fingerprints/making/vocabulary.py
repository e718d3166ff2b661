"""Which of a prompt's words a fingerprint listens for."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from tellsign.clones.fingerprints.format import Words
from tellsign.clones.fingerprints.making.panel.wording import CONFIDENTIAL
from tellsign.clones.fingerprints.words import pair_tag, weight, word_tags
from tellsign.clones.prompts import without_variables
from tellsign.clones.terms import Term, lists_for

_Pair = tuple[Term, Term]


def words_of(prompt: str, contrasts: Sequence[str]) -> Words:
    """Without numbers, addresses, what follows a word such as "password", and what most `contrasts` say."""
    text = without_variables(prompt)
    lists = lists_for(text)
    terms, others = lists.terms(text), [{term.stem for term in lists.terms(other)} for other in contrasts]
    hidden = {place for match in CONFIDENTIAL.finditer(text) for place in range(*match.span())}
    stems = {term.stem for term in terms if not term.stem.isdigit()}
    stems -= {term.stem for term in terms if term.start in hidden}
    stems = {stem for stem in stems if 2 * sum(stem in other for other in others) <= len(others)}
    pairs = [(a, b) for a, b in pairwise(terms) if a.sentence == b.sentence and {a.stem, b.stem} <= stems]
    # Sorted by tag, since their order would be the prompt's.
    return Words(
        languages=lists.languages,
        word_tags=dict(sorted(word_tags(term for term in terms if term.stem in stems).items())),
        pair_tags=dict(sorted((pair_tag(*pair), _weight(pair)) for pair in _unchained(pairs))),
    )


def _weight(pair: _Pair) -> float:
    return round(min(term.size for term in pair) + min(2.0, sum(map(weight, pair))), 2)


def _unchained(pairs: Iterable[_Pair]) -> Iterator[_Pair]:
    """The heaviest that share no word. Pairs that did could be joined into the prompt's sentences."""
    used: set[str] = set()
    for pair in sorted(pairs, key=_weight, reverse=True):
        if len(stems := {term.stem for term in pair}) == 2 and used.isdisjoint(stems):
            used |= stems
            yield pair
