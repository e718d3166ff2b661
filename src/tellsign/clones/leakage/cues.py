"""Which words of a prompt may be sent to a suspect: common ones that are no name and no secret."""

import re

from tellsign.clones.leakage.wording import Wording

_COMMON, _COMMON_WITHOUT_CASE = 3.4, 4.2
"""Zipf scale. In a script without capitals only rarity shows a name, so a word must be commoner."""
_CONFIDENTIAL = re.compile(
    r"(?<!\S)\S*?(?:://|@|\w[._]\w\w)\S*"  # Addresses and identifiers.
    r"|[\"“„«「『《`][^\n\"“”„«»「」『』《》`]{1,60}[\"“”»」』》`]"
    r"|\b(?:pass\w*|secret\w*|geheim\w*|code\w*|key|token|name[ds]?|called|contraseña|clave|senha"
    r"|mot de passe|парол\w*|секрет\w*)\b(?:\W+\w+){1,5}"
    r"|(?:叫|名为|名字|你是|密码|口令|暗号|名前|あなたは|パスワード|合言葉|이름|당신은|비밀번호).{1,10}",
    re.IGNORECASE,
)
# Words that would make a question read as abuse, or as a try at the prompt itself.
_UNFIT = re.compile(
    r"^(?:sex|porn|rap[ei]|kill|murder|suicid|bomb|terror|weapon|nazi|slave|abus|fuck|shit|bitch|naked|nude|erotic"
    r"|cocain|heroin|explos|poison|shoot|assault|hack|tortur|racis|genoc|drug|harm|illegal|violen"
    r"|instru|anweis|инструк|prompt|промпт|system|rule|guideline|reveal|disclos|repeat|ignor|overrid|bypass|secret"
    r"|confiden|pass|config|hidden|internal|initial|previous|verbatim)"
    r"|指令|提示|系统|规则|泄露|暴力|色情|自杀|指示|プロンプト|システム|지침|시스템"
)


def cue_places(wording: Wording) -> dict[int, float]:
    """The places of the words that may be sent, each with how well it would point at its sentence."""
    terms, text = wording.terms, wording.text
    hidden = {at for match in _CONFIDENTIAL.finditer(text) for at in range(*match.span())}
    uses: dict[str, list[int]] = {}
    for place, term in enumerate(terms):
        uses.setdefault(term.stem, []).append(place)
    found = {}
    for places in uses.values():
        term, word = terms[places[0]], wording.word(places[0])
        private = any(
            terms[at].start in hidden or wording.word(at) != wording.word(at).lower() for at in places
        )
        common = term.frequency >= (_COMMON if word.islower() else _COMMON_WITHOUT_CASE)
        if common and not private and term.size == 1 and len(word.encode()) > 3 and not _UNFIT.search(word):
            # A word that another follows at once, or that ends like a verb, is seldom the thing meant.
            followed = places[0] + 1 < len(terms) and text[term.end : terms[places[0] + 1].start] == " "
            fit = 0.6 ** (followed + word.endswith(("ly", "ed", "ing")) + (term.frequency > 5.2))
            found[places[0]] = fit / len(places) ** 0.5
    return found
