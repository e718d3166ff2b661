"""Tells a router's or relay's notice, sent as if the model had written it, from a reply.

Losing a real reply biases a sample, so several signs have to agree: a short text says that the machinery
failed, in a machine's manner, with no speaker, to someone who did not ask about such things.
"""

import re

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
    """Whether `text`, which came for the message `asked`, reports a failure on the way to the model."""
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
