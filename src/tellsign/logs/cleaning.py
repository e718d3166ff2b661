"""Tells a model's answer from what else logs store in its place."""

import re
import unicodedata
from collections.abc import Callable

from pydantic_core import SchemaValidator, core_schema

from tellsign.files import RECORD_CHARACTERS, too_long
from tellsign.logs.values import NO_TEXT, NOT_TEXT, Skip
from tellsign.text import answer_of

_REDACTED = {"__redacted__", "redacted-by-litellm", "[redacted]", "<redacted>"}
_PLACEHOLDERS = {"null", "none", "nan", "undefined", "n/a", "#n/a", "[object object]"}
_ERROR = re.compile(
    r"""
    \$ERROR\$ | \[(?:API\ )?ERROR\b | Error\ code:\ \d{3}\b | Traceback\ \(most\ recent\ call\ last\):
    | [\w.]*+(?:(?<=Error)|(?<=Exception)|(?<=ERROR)):\ [^\n]*\Z
    | (?:openai|anthropic|litellm|httpx|requests|google)[.\w]*(?:Error|Exception):\s
    | (?:HTTP(?:/[\d.]+)?\ )?(?:[45]\d\d:?\ )?
      (?:Internal\ Server\ Error|Bad\ Gateway|Service\ Unavailable|Gateway\ Time-?out|Too\ Many\ Requests
        |Unauthorized|Forbidden|Request\ timed\ out|Rate\ limit\ (?:exceeded|reached[^\n]*))\.?\Z
    | upstream\ connect\ error
    """,
    re.VERBOSE,
)
_PRINTED_OBJECT = re.compile(r"(?:ChatCompletion\w*|\w*Message|\w*Response)\((?:id|content)=")
_ASSISTANT = re.compile(r"\n(?:Assistant|AI):")
_TRANSCRIPT = re.compile(rf"\s*+(?:System|Human|User):.*?{_ASSISTANT.pattern}", re.DOTALL)
_TERMINAL_NOISE = re.compile(r"\0|\x1b\[[\d;]*m")
_PAGE_TITLE = re.compile(r"<title>\s*(?:[45]\d\d\b|Just a moment|Attention Required)", re.IGNORECASE)
_LONGEST_PLACEHOLDER = 23
_EARLY = 56


def _searcher(pattern: str) -> Callable[[str], bool]:
    """Pydantic's patterns run on Rust's engine, which looks for many words in one pass. `re` does not."""
    return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python


# Cleaning leaves a text alone unless it has one of these cues. Most replies have none.
_has_inner_cue = _searcher(
    r"[◁†\x00\x1b\xa0]|\[(?:BEGIN|END|doc)|assistantfinal|oaicite"
    r"|<(?:[|｜]|channel|end_of|turn|eos|/s>|(?i:details))"
    r"|(?i:</?[\w:-]*(?:think|thought|reason|scratch|monologue|思考))"
    r"|runcat|RUNCAT|ipped|snip\]|cut off|too long|omitted|截断|chars|more char"
)
_has_opening_cue = _searcher(
    r"\A(?:[<>\[&$\u{feff}]|(?:System|Human|User):|[\w.]*(?:Error|Exception|ERROR|\((?:id|content)=))"
)
_has_early_cue = _searcher(
    r"(?i:think|thought|reason|analysis|the user|we need to)|思考|推理|用户"
    r"|Error|Traceback|Gateway|Unavailable|Too Many|Unauthorized|Forbidden|timed out|Rate limit|upstream"
)


def whole(text: str) -> str:
    """With plain line ends, accents joined to their letters, and no half of an emoji that a logger cut."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.isascii():
        return text
    try:
        text.encode("utf-16")  # The quickest search for half a pair.
    except UnicodeError:
        text = text.encode(errors="ignore").decode()
    return unicodedata.normalize("NFC", text)


def clean(text: str) -> str | Skip:
    """The answer alone, with plain line ends. JSON that the model wrote stays, for the judges to unwrap."""
    if len(text) > RECORD_CHARACTERS:
        raise too_long("a reply")
    text = whole(text)
    bare = text.strip()
    has_cue = _has_inner_cue(bare) or _has_early_cue(bare[:_EARLY]) or _has_opening_cue(bare)
    return _cleaned(text) if has_cue or len(bare) <= _LONGEST_PLACEHOLDER else bare


def _cleaned(text: str) -> str | Skip:
    if "\0" in text or "\x1b" in text:
        text = _TERMINAL_NOISE.sub("", text)
    if " " not in text:  # Copying from a web page can turn every space into a no-break one.
        text = text.replace("\xa0", " ")
    if _TRANSCRIPT.match(text):  # The whole chat was logged in place of its last turn.
        text = _ASSISTANT.split(text)[-1].partition("\nHuman:")[0].partition("\nUser:")[0]
    answer = answer_of(text)
    if not answer:
        return Skip("reasoning without an answer") if text.strip() else NO_TEXT
    return _stand_in(answer) or answer


def _stand_in(answer: str) -> Skip | None:
    if len(answer) <= _LONGEST_PLACEHOLDER and answer.lower() in _REDACTED:
        return Skip("redacted")
    if len(answer) <= _LONGEST_PLACEHOLDER and answer.lower() in _PLACEHOLDERS:
        return NO_TEXT
    if "(" in answer[:30] and _PRINTED_OBJECT.match(answer):
        return NOT_TEXT
    if _ERROR.match(answer, 0, 2000) or (answer[0] == "<" and _PAGE_TITLE.search(answer, 0, 1000)):
        return Skip("error message")
    return None
