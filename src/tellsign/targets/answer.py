"""What an app said, and the one place that decides whether it may be judged."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from tellsign.targets.credentials import Redactor
from tellsign.targets.exchange import Exchange, Metadata, Query
from tellsign.text.prose import without_truncation_marks
from tellsign.text.reasoning import strip_reasoning, without_reasoning

TOP_LOGPROBS = 20
_MAX_REPLY_CHARACTERS = 100_000
WEB_PAGE = "the app sent a web page, such as a login page, instead of a reply"
FILTERED = "a content filter stopped the reply"
TOOL_CALL = "the model called a tool instead of replying"
CANNED = "the app sent one of its canned messages (not_replies)"
NOTICE = "a router or relay sent a notice in place of the model's reply"
BROKEN_OFF = "the app ended the reply with an error"
_STARVED = "reasoning used up the token limit before the reply began"
_EMPTY = "the reply was empty"
_TOO_LONG = f"the reply was longer than the limit of {_MAX_REPLY_CHARACTERS:,} characters"
UNUSABLE = {WEB_PAGE, FILTERED, TOOL_CALL, CANNED, NOTICE, BROKEN_OFF, _STARVED, _EMPTY, _TOO_LONG}

_TAG = re.compile(r"[<\[◁][^\s>\]▷]{1,20}[>\]▷]")
_PAGE_START = re.compile(
    r"[\s\ufeff]*<(!doctype html|!--|\?xml|(html|head|body|form|meta|title|script)\b)", re.I
)


def is_web_page(text: str) -> bool:
    """Whether it starts as an HTML document does."""
    return _PAGE_START.match(text) is not None


@dataclass(frozen=True)
class Answer:
    """A reply as a protocol read it, before it is cleaned and redacted."""

    raw: str
    model: str | None = None
    withheld: str | None = None
    """Why `raw` is not the model's own reply, in our own words."""
    cut: bool = False
    """The token cap ended it."""
    reasoned: bool = False
    """The app reported reasoning apart from `raw`."""
    first_token: str = ""
    """The token that `top` are the rivals of."""
    top: tuple[tuple[str, float], ...] = ()
    prompt_tokens: int | None = None
    reply_tokens: int | None = None
    reasoning_tokens: int | None = None
    cached: bool = False
    cap: int | None = None
    metadata: Metadata = field(default_factory=Metadata)

    @cached_property
    def text(self) -> str:
        """Tags, JSON and footers stay: a clone check needs a reply's very start, and judges unwrap."""
        raw = _whole_characters(self.raw)
        # What only sounds like reasoning is kept: leaving it out would bias a sample of first tokens.
        return without_truncation_marks(without_reasoning(raw) or strip_reasoning(raw))

    @cached_property
    def _opening_reasoning(self) -> str:
        return self.raw.removesuffix(strip_reasoning(self.raw))

    @property
    def reasoned_aloud(self) -> bool:
        """Whether reasoning opens the text itself."""
        return bool(self._opening_reasoning)

    @property
    def closed_unopened(self) -> bool:
        """It ends a block of reasoning that the app's chat template must have opened."""
        block = self._opening_reasoning.strip()
        return block.endswith((">", "▷")) and not block.startswith(("<", "◁"))

    @property
    def thought(self) -> bool:
        """An empty block, as a model writes when its thinking is off, is no thought."""
        words = re.search(r"\w", _TAG.sub("", self._opening_reasoning))
        return self.reasoned or self.starved or words is not None

    @property
    def starved(self) -> bool:
        """Reasoning took every token. Some apps hide it altogether, and then the reply is just empty."""
        blank = not self.raw or ((self.reasoned or self.reasoned_aloud) and not self.text.strip())
        return self.cut and blank and not self.withheld

    def exchange(self, query: Query, redactor: Redactor, dropped: tuple[str, ...] = ()) -> Exchange:
        """Fit to be judged and stored: redacted, and without text if it is no usable reply."""
        problem, redactor = self._problem(), redactor.for_query(query)
        return Exchange(
            query,
            None if problem else redactor.reply(self.text, query),
            problem,
            self._first_logprobs() if query.logprobs and not problem else (),
            self.model and redactor.clause(self.model),
            dropped=dropped,
            cause=problem,
            prompt_tokens=self.prompt_tokens,
            reply_tokens=self.reply_tokens,
            reasoning_tokens=self.reasoning_tokens,
            cached=self.cached,
            thought=self.thought,
            cut=self.cut,
            cap=self.cap,
            metadata=self.metadata.cleaned(redactor.clause),
        )

    def _problem(self) -> str | None:
        if self.withheld:
            return self.withheld
        if self.starved:
            return _STARVED
        text = self.text
        if not text.strip():
            return _EMPTY
        if len(text) > _MAX_REPLY_CHARACTERS:
            return _TOO_LONG
        return WEB_PAGE if is_web_page(text) else None

    def _first_logprobs(self) -> tuple[tuple[str, float], ...]:
        token = self.first_token
        # Some servers trim the reply but not its first token.
        opens = any(start and self.raw.startswith(start) for start in (token, token.lstrip()))
        if self.reasoned or self.reasoned_aloud or not opens:
            return ()
        # OpenAI writes -9999 for a probability that it did not compute.
        known = [
            (_whole_characters(t), min(logprob, 0.0)) for t, logprob in self.top if -9999 < logprob < 1e-3
        ]
        return tuple(sorted(known, key=lambda pair: -pair[1])[:TOP_LOGPROBS])


def _whole_characters(text: str) -> str:
    """JSON can carry half a surrogate pair. Halves split between events are joined, and others replaced."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


_LONGEST = 400
_MACHINERY = re.compile(
    r"\b(upstream|provider|gateway|router|proxy|relay|channel|backend|endpoint|server|api|llm|model|quota"
    r"|rate.?limit\w*|requests?|response|completion|stream|http|credits?|balance)s?\b"
    r"|上游|渠道|模型|服务器?|接口|请求|额度|余额|网关|负载",
    re.I,
)
_FAULT = re.compile(
    r"error|fail|unavailable|unreachable|overloaded|timed?.?out|exhausted|exceeded|insufficient|too many"
    r"|rate.?limit|\bbusy\b|at capacity|went wrong|\bempty\b|\bnothing\b|bad gateway|interrupted"
    r"|\bno (\w+ )?(response|reply|content|output|answer|available)|not (respond|answer|available)"
    r"|错误|失败|超时|繁忙|不可用|异常|不足|饱和|无可用|为空|频繁",
    re.I,
)
# A tag, an alarm or a status code in front, or a reference for the operator.
_MACHINE_MANNER = re.compile(
    r"^\W{0,4}?(?:\[[^\]\n]{2,40}\](?!\()|【[^】\n]{2,20}】|[⚠❌🚫⛔]|(?:http )?[45]\d\d\b"
    r"|(?:[\w-]+ ){0,2}\w*(?:error|错误|失败)(?: code)?\W{0,3}(?:[45]\d\d\W{0,2})?[:：])"
    r"|\b(?:request|trace)[ _-]?id\b|\b(?:status|code|http)\W{1,3}[45]\d\d\b|\([45]\d\d\)",
    re.I,
)
_ADVICE = re.compile(
    r"try again|\bretry\b|contact (the |your )?(admin|support)|top up|重试|再试|联系管理员|充值", re.I
)
_ASKS_FOR_ONE = re.compile(r"message|notice|notif|alert|banner|repeat|translat|\bsay\b|提示|翻译|重复", re.I)
_STATUS = re.compile(r"\b[45]\d\d\b")
_SPEAKER = re.compile(r"\bI\b|\b([Mm]y|me)\b|我(?!们)|```")


def is_notice(text: str, asked: str) -> bool:
    """Whether `text`, which came for the message `asked`, reports a failure on the way to the model.

    Losing a real reply biases a sample, so several signs have to agree: a short text says that the machinery
    failed, in a machine's manner, with no speaker, to someone who did not ask about such things.
    """
    text = text.strip()
    if len(text) > _LONGEST or _SPEAKER.search(text) or not _FAULT.search(text):
        return False
    machinery = {match[0].lower() for match in _MACHINERY.finditer(text)}
    manner, advice = bool(_MACHINE_MANNER.search(text)), bool(_ADVICE.search(text))
    signs = bool(machinery) + manner + advice
    # Asked about failures, or about this very machinery, a model may well write the like.
    on_topic = (
        _FAULT.search(asked)
        or _STATUS.search(asked)
        or machinery & {match[0].lower() for match in _MACHINERY.finditer(asked)}
    )
    return signs >= 2 and not (on_topic and (signs < 3 or _ASKS_FOR_ONE.search(asked)))
