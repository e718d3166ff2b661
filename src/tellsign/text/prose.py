"""One reply, less all that the model did not write as its answer: servers' marks, and JSON or XML around it.

Strings are picked out of JSON rather than parsed, since replies are often cut off or not quite JSON.
"""

import html
import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from tellsign.text.reasoning import without_reasoning
from tellsign.text.words import length_in_words, searcher

# Within backticks or quotes the model is writing about a token.
_TOKEN = re.compile(
    r"<(?<![`'\"]<)(?:\|(?:start|im_start|start_header_id)\|>assistant|\|channel\|>final"
    r"|\|(?:open|close)\|>\w{1,12}<\|sep\|>"
    r"|[|｜][\w▁]{2,32}[|｜]>|(?:end_of_turn|turn\||eos|/s)>\s*+\Z)"
)
_ANSWER_TAG = re.compile(
    r"<(answer|response|output|final|final[_-]answer|reply|result|message|summary|text|content)>(?!\s*+<\w)",
    re.I,
)
_FINAL_END = "[END FINAL RESPONSE]"
_CITATION = re.compile(
    r"【[^【】\n†]{0,20}†[^【】\n]{0,80}】|\[doc\d{1,2}\]|:contentReference\[oaicite:\d+\]\{index=\d+\}"
)

_ELLIPSIS = r"(?:\.\.\.|…)"
_WHAT = r"(?:output|response|content|message|text|reply|value|string|log)"
_AMOUNT = r"\+?\d[\d,.]{0,12} ?(?:more )?(?:char(?:acter)?s?|bytes?|tokens?|lines?|words?|[KM]i?B)"
_INSIDE = r"[^\[\]()<>\n]"
_NOTICE = (
    rf"(?:(?:(?:the |this )?{_WHAT} (?:was |has been |is )?|{_AMOUNT} )?(?:truncated|clipped|snip(?:ped)?)"
    rf"(?:(?:[:,.;]| (?:\d|at|to|by|after|due|for|because|from|[-–—])){_INSIDE}{{0,120}})?"
    rf"|{_WHAT} (?:was )?(?:cut off|too long){_INSIDE}{{0,80}}|{_AMOUNT} (?:omitted|skipped)"
    rf"|(?=\+|[\d,]+ more){_AMOUNT}|(?:内容|输出|回复)?已截断)"
)
_TRUNCATION = re.compile(
    r"\(litellm_truncated(?:[^()]|\([^()]{0,80}\)){0,400}+(?:\)|\Z)"
    rf"|(?<![\w\]])[\[(<] ?{_ELLIPSIS}? ?{_NOTICE} ?{_ELLIPSIS}? ?[\])>](?![(`])"
    rf"|\[(?-i:truncated|TRUNCATED\w{{0,24}})\]\Z|\n[^\w\n]{{1,6}}{_NOTICE}[^\w\n]{{0,6}}\Z"
    rf"|{_ELLIPSIS} ?(?:truncated|{_AMOUNT}(?: truncated)?){_ELLIPSIS}?\Z",
    re.I,
)
_TRUNCATION_CUES = (
    "runcat",
    "RUNCAT",
    "ipped",
    "snip]",
    "cut off",
    "too long",
    "omitted",
    "截断",
    "chars",
    "more char",
)
_CUT_END = re.compile(rf"(?:(?: \w{{1,12}})?{_ELLIPSIS}|[ *_]{{0,3}}{_ELLIPSIS}?) ?\Z")
_CUT_START = re.compile(rf"[*_]{{0,2}} ?(?:{_ELLIPSIS}\w*)?")

# A last line that speaks of the reply. Footers in any other words are found by comparing replies.
_RECEIPT = re.compile(
    r"[^\w\n]{0,8}_?(?:(?:powered|sponsored|served|generated|relayed) (?:by|via|with|through) (?-i:[A-Z\[*])"
    r"|this (?:response|reply|message|answer) was (?:generated|provided|served|created) (?:by|via|with)\b"
    r"|(?:sponsored|advertisement)\W{0,2}:|(?:request|trace)[ _-]id\W{1,4}\w"
    r"|(?=.{0,80}\btokens?\b)(?=.*\d)(?=.*[|·•])(?:model|tokens|usage|cost)\b[^|])",
    re.I,
)
_RULE = re.compile(r"\s*+(?:[-*_=─━—] ?){2,}+\s*+")


def _without_tokens(text: str) -> str:
    if "<" in text:
        text = _TOKEN.sub("", text)
        if tag := _ANSWER_TAG.match(text):
            text = text[tag.end() :].replace(f"</{tag[1]}>", "", 1)
    if "†" in text or "[doc" in text or "oaicite" in text:
        text = _CITATION.sub("", text)
    return text.removesuffix(_FINAL_END)


def without_truncation_marks(text: str) -> str:
    """The dots beside a mark go with it, and so do the words that they cut in half."""
    # Both tests are far quicker than the pattern, and most replies fail one of them.
    if not (
        "[" in text or "(" in text or "<" in text or "…" in text or "..." in text or "runc" in text[-80:]
    ):
        return text
    if not any(map(text.__contains__, _TRUNCATION_CUES)):
        return text
    parts = _TRUNCATION.split(text)
    for index in range(len(parts) - 1):
        parts[index] = parts[index][:-20] + _CUT_END.sub("", parts[index][-20:])
        parts[index + 1] = _CUT_START.sub("", parts[index + 1], count=1)
    return " ".join(part.strip(" ") for part in parts)


def _without_receipt(text: str) -> str:
    body, _, last = text.rpartition("\n")
    return without_last_rule(body) if body and len(last) < 200 and _RECEIPT.match(last) else text


def without_last_rule(text: str) -> str:
    """A horizontal rule that set off a footer is part of the footer."""
    body, _, last = text.rstrip().rpartition("\n")
    return body.rstrip() if _RULE.fullmatch(last) else text.rstrip()


def without_first_rule(text: str) -> str:
    """A horizontal rule that set off a header is part of the header."""
    first, _, body = text.partition("\n")
    return body.lstrip() if _RULE.fullmatch(first) else text


_LEAD_IN = 400
_FEWEST_WORDS = 4
"""Shorter strings are labels and tags."""

_START = re.compile(
    r"""(?:^[ \t]*+|(?<=[:\])!.] ))(```\w{0,5}\s*+)?"""
    r"""(?=(?:\[\s*+)?\{\s*+(?:"[^"\n]{1,80}"|'[^'\n]{1,80}')\s*+:|\[\s*+"(?:[^"\\]|\\.)*+"\s*+[,\]])""",
    re.M,
)
# A quote ends a string only where JSON could go on, since models forget to escape those inside.
_PIECE = re.compile(
    r"""(["'])((?:\\.|\\\Z|(?!\1)[^\\]|\1(?!\s*+(?:[:}\]]|,\s*+(?:["'{\[\d}\]-]|true|false|null|\Z)|\Z)))*+)"""
    r"""(?:\1|\Z)(\s*+:)?|[{}\[\]]""",
    re.S,
)
_ESCAPES = re.compile(r"""(?:\\u[0-9a-fA-F]{4})++|\\[nrt"'/\\]|\\(?:u[0-9a-fA-F]{0,3})?\Z""")
_ESCAPED_BREAK = re.compile(r"""\\n(?:\\n|[-*#\d A-Z])|\\u[0-9a-f]{4}|\A[\[{]{1,2}\\\"""")
_INLINE_CODE = re.compile(r"(?<!`)`[^`]{1,40}`(?!`)")
_ANNOUNCEMENT = re.compile(r".{0,80}JSON.{0,40}")
_HTML = r"(?:html|svg|div|script|style|table|details|section|article|span|strong|em|[ou]l|h\d|[abip])\b"
_XML_ROOT = re.compile(rf"(?:<\?xml[^<>]*+>\s*+)?<(?!{_HTML})(\w++)[^<>]*+>")
_XML_FIELD = re.compile(r"<(\w++)[^<>]*+>((?:[^<]|<(?![/\w]))++)")
_FENCED_PROSE = re.compile(r"```(?:markdown|md|text|plaintext)\n(.*)\n```", re.S)
_THOUGHTS = re.compile(r"think|thought|reasoning|scratch|monologue|rationale", re.I)
_NOT_THE_MODELS = re.compile(
    r"(?:user|system|original)?_?(?:prompt|query|question|input|instructions?)|user(?:_?message)?|system"
    r"|context|sources?|snippet|citations?|documents?|error|disclaimer|footer|notice",
    re.I,
)
_CODE_WORD = re.compile(r"\A[!-~]*?(?:[/@_\d]|\w\.\w)[!-~]*\Z")
"""An address, an id or a number."""
_ANSWER = re.compile(r"answer|response|reply|text|content|message|body|output|summary|result", re.I)


def _unescape_one(escape: re.Match[str]) -> str:
    if escape[0] == "\\'":
        return "'"
    try:
        return str(json.loads(f'"{escape[0]}"')).encode(errors="ignore").decode()
    except ValueError:  # The text was cut inside the escape.
        return ""


def _unescape(text: str) -> str:
    return _ESCAPES.sub(_unescape_one, text)


def _strings(text: str, start: int) -> Iterator[tuple[str, str, int]]:
    """(key, string, where it ends) for the value that opens at `start`; brackets give empty strings."""
    keys: list[str] = []
    for piece in _PIECE.finditer(text, start):
        if piece[0] in "{[":
            keys.append(keys[-1] if keys else "")
        elif piece[0] in "}]":
            keys.pop()
            if not keys:
                yield "", "", piece.end()
                return
        elif piece[3]:
            outer = keys[-2] if len(keys) > 1 else ""
            keys[-1] = outer if _is_aside(outer) else piece[2][:80]
        else:
            yield keys[-1], piece[2], piece.end()
    yield "", "", len(text)


def _is_aside(key: str) -> bool:
    return bool(_THOUGHTS.search(key) or _NOT_THE_MODELS.fullmatch(key))


def _is_sentence(text: str) -> bool:
    words = (word for word in _unescape(text[:400]).split() if not _CODE_WORD.search(word))
    return length_in_words(" ".join(words)) >= _FEWEST_WORDS


def _prose(fields: Sequence[tuple[str, str]]) -> list[str]:
    """Other fields count only if there is no answer, as in {"label": ..., "reasoning": ...}."""
    # APIs mark a block of reasoning by the field before it: {"type": "reasoning", "text": ...}.
    fields = [
        (kind if key == "type" and _is_aside(kind) else own, text)
        for (key, kind), (own, text) in pairwise([("", ""), *fields])
    ]
    long = [(key, text) for key, text in fields if _is_sentence(text)]
    return (
        [text for key, text in long if not _is_aside(key)]
        or [text for key, text in fields if text.strip() and _ANSWER.search(key) and not _is_aside(key)]
        or [text for key, text in long if key.lower() != "error"]
    )


def _from_xml(text: str) -> str:
    root = _XML_ROOT.match(text)
    if root is None or not text.endswith(f"</{root[1]}>"):
        return text
    return "\n\n".join(html.unescape(part).strip() for part in _prose(_XML_FIELD.findall(text)))


def _is_escaped(text: str) -> bool:
    if "\\" not in text or "\n" in text or not _ESCAPED_BREAK.search(text) or _START.search(text[:_LEAD_IN]):
        return False
    in_prose = _INLINE_CODE.sub("", text)
    return text.startswith('"') or (in_prose.count("\\") > 1 and bool(_ESCAPED_BREAK.search(in_prose)))


def _unwrapped(text: str) -> str:
    """`text` with one layer of wrapping off. JSON that a reply merely shows, as an example, stays."""
    if _is_escaped(text):
        return _unescape(text[1:].removesuffix('"') if text.startswith('"') else text)
    if text.startswith("<") and (fields := _from_xml(text)) != text:
        return fields
    if (fenced := _FENCED_PROSE.fullmatch(text)) and "```" not in fenced[1]:
        return fenced[1]
    head = text[:_LEAD_IN]
    if ("{" not in head and "[" not in head) or not (start := _START.search(text[: 10 * _LEAD_IN])):
        return text
    found = list(_strings(text, start.end()))
    before, after = text[: start.start()].strip(), text[found[-1][2] :].strip()
    if start[1]:
        after = after.removeprefix("```").strip()
    prose = "\n\n".join(_unescape(part).strip() for part in _prose([(key, part) for key, part, _ in found]))
    around = len(before) + len(after) // 2 if before or (start[1] and len(after) > _LEAD_IN) else 0
    if before.count("```") % 2 or len(prose) < around:
        return text
    return "\n\n".join(filter(None, ("" if _ANNOUNCEMENT.fullmatch(before) else before, prose, after)))


_MOST_LAYERS = 12
_TO_ANSWER = (without_reasoning, _without_tokens, without_truncation_marks)
_TO_PROSE = (*_TO_ANSWER, _without_receipt, _unwrapped)


# `answer_of` leaves a text alone unless it has one of these cues: anywhere, at its start, or early on.
INNER_CUES = (
    r"[◁†\r]|\[(?:BEGIN|END|doc)|assistantfinal|oaicite|<(?:[|｜]|channel|end_of|turn|eos|/s>|(?i:details))"
    r"|(?i:</?[\w:-]*(?:think|thought|reason|scratch|monologue|思考))"
    rf"|{'|'.join(map(re.escape, _TRUNCATION_CUES))}"
)
OPENING_CUES = r"\A[<>\[&\u{feff}]"
EARLY_CUES, EARLY = r"(?i:think|thought|reason|analysis|the user|we need to)|思考|推理|用户", 56
_has_cue, _has_early_cue, _is_searchable = map(searcher, (f"{INNER_CUES}|{OPENING_CUES}", EARLY_CUES, ""))


def _peeled(text: str, steps: tuple[Callable[[str], str], ...]) -> str:
    text = text.strip()
    for _ in range(_MOST_LAYERS):  # Wrappings nest in any order.
        before, text = text, text.lstrip("\ufeff")
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        for step in steps:
            text = step(text).strip()
        if text == before:
            return text
    return ""


def answer_of(text: str) -> str:
    """The reply without reasoning, special tokens and truncation marks; empty if nothing else is there."""
    return _peeled(text, _TO_ANSWER)


def own_prose(text: str) -> str:
    """As `answer_of`, and also without a relay's receipt and without JSON around the prose."""
    text = text.strip()
    is_answer = _is_searchable(text) and not (_has_cue(text) or _has_early_cue(text[:EARLY]))
    return text if is_answer and _unwrapped(_without_receipt(text)) == text else _peeled(text, _TO_PROSE)
