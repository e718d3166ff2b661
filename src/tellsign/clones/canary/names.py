"""The invented names that a planted detail can carry, and how many of them a text holds.

The syllables are part of version 1 of the key: changing them would change the odds of keys already made.
"""

import re
import secrets
import unicodedata
from collections.abc import Iterable

# All have three letters, so a name without its space can be read in one way only.
_HEADS = """
    bal bar bel ber bex bor bre bri cal cam car cas cav cel cor dal dan dar del den dor dov dun fal
    far fen fer fin gal gar gil gle hal har hav hel hol jas jor jun kal kel ken kes kin lan lar len
    lin lor lov lum lyn mal mar mel mer mil mon nal nel nev nor nov pal pel pem per quo ral ren riv
    rol ros sal sel sil sol sor tal tam tar tav tel til tor val van var vel ver wel wen wil zan zel
"""
_TAILS = """
    ada ala ana ara ava bek bry dal den der dis don dor dra eli ena era eth ian ica ida ina ion ira
    ith ius ley lin low lyn mar mer min mon ner net nia nor ola ona ora ova ric rin ris ron row sen
    set son tan ter tis ton tra ula una val van ven via vik win wyn
"""
_WORD = "".join(f"(?:{'|'.join(part.split())})" for part in (_HEADS, _TAILS))
_NAME = re.compile(f"(?=({_WORD}{_WORD}))")

POSSIBLE_NAMES = (len(set(_HEADS.split())) * len(set(_TAILS.split()))) ** 2


def draw_name() -> str:
    """Any of the possible names, each as likely as the next."""
    words = (secrets.choice(_HEADS.split()) + secrets.choice(_TAILS.split()) for _ in range(2))
    return " ".join(words).title()


def letters(text: str) -> str:
    """Without case, accents, spaces or markup, none of which makes a name another name."""
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", text).casefold()))


def names_in(texts: Iterable[str]) -> set[str]:
    """Every possible name that the texts hold, as its `letters`. Each is one guess at the planted name."""
    return {name for text in texts for name in _NAME.findall(letters(text))}
