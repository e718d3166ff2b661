"""What an API's response holds, live or in a log: token counts by each vendor's definitions, and events.

Sources disagree on whether cached tokens are part of the prompt's count, and reasoning part of the reply's.
The names of the fields tell whose definitions apply. Where several sources share the names, the total tells.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec

from tellsign.base.wording import bare_name

_OPENAI_PROMPT = ("prompt_tokens", "native_tokens_prompt", "tokens_prompt")
_PROMPT = (
    *_OPENAI_PROMPT,
    *("input_tokens", "promptTokenCount", "prompt_eval_count", "inputTokenCount", "inputTextTokenCount"),
)
_REPLY = (
    *("completion_tokens", "native_tokens_completion", "tokens_completion", "output_tokens"),
    *("candidatesTokenCount", "eval_count", "outputTokenCount", "generation_token_count"),
)
_TOTAL = ("total_tokens", "totalTokenCount")
_THOUGHTS = ("thoughtsTokenCount",)
_REASONING = (*_THOUGHTS, "reasoning_tokens", "native_tokens_reasoning", "tokens_reasoning")
_CACHE_READ = ("cache_read_input_tokens", "cacheReadInputTokenCount")
_CACHE_WRITE = ("cache_creation_input_tokens", "cacheWriteInputTokens", "cacheWriteInputTokenCount")
_PROMPT_DETAILS = ("prompt_tokens_details", "input_tokens_details")
_REPLY_DETAILS = ("completion_tokens_details", "output_tokens_details", "output_token_details")
_GROUPED = re.compile(r"\d{1,3}(?:[,.'’\s]\d{3})+")
_LARGEST = 1 << 40

_Keys = tuple[str, ...]


class TokenCounts(msgspec.Struct, frozen=True, gc=False):
    """What one call used. A count that the source does not give is None."""

    prompt: int | None = None
    """All input, with what was read from a cache or written to one."""
    reply: int | None = None
    """All output, with reasoning."""
    reasoning: int | None = None
    """The part of `reply` that was reasoning. Where a router only estimates it, it can exceed `reply`."""


_NONE = TokenCounts()


def read_usage(usage: object) -> TokenCounts:
    """The counts in a usage object, or in a record that has them among its own fields, as Ollama's has.

    Any value is accepted: what holds no counts gives none.
    """
    if not isinstance(usage, dict):
        return _NONE
    layout = _layout(tuple(usage))
    if layout.has_named_counts:
        return _named_counts(usage, layout)
    return _buckets(usage, layout) if layout.input_buckets or layout.output_buckets else _NONE


def names_counts(keys: tuple[str, ...]) -> bool:
    """Whether a record with these keys has counts of its own. `input` and `output` may as well be texts."""
    return _layout(keys).has_named_counts


def as_count(value: object) -> int | None:
    """A count, also as a table spells it ("1,200", "12.0"); None for anything else."""
    if type(value) is not int:
        if not isinstance(value, str | float):
            return None
        if isinstance(value, str) and not value.isdecimal() and _GROUPED.fullmatch(value):
            value = re.sub(r"\D", "", value)
        try:
            value = int(float(value))
        except (ValueError, OverflowError):
            return None
    return value if 0 <= value < _LARGEST else None


class _Layout:
    """Which key holds what. The rows of a log share their keys, so this is worked out once."""

    def __init__(self, keys: _Keys) -> None:
        spelt = {bare_name(key): key for key in reversed(keys)}

        def among(*names: str) -> _Keys:
            return tuple(spelt[name] for name in map(bare_name, names) if name in spelt)

        def buckets(side: str) -> _Keys:
            found = (key for name, key in spelt.items() if side in name and not re.search("cost|price", name))
            return (*among(side), *(key for key in found if key != spelt[side])) if side in spelt else ()

        self.prompt, self.reply, self.total = among(*_PROMPT), among(*_REPLY), among(*_TOTAL)
        self.reasoning, self.thoughts = among(*_REASONING), among(*_THOUGHTS)
        self.cache_read, self.cache_write = among(*_CACHE_READ), among(*_CACHE_WRITE)
        self.tool_prompt = among("toolUsePromptTokenCount")
        self.prompt_details, self.reply_details = among(*_PROMPT_DETAILS), among(*_REPLY_DETAILS)
        self.openai_prompt = among(*_OPENAI_PROMPT)
        self.has_named_counts = bool(self.prompt or self.reply)
        parts = self.reasoning, self.cache_read, self.cache_write, self.tool_prompt
        self.has_only_sides = not any((*parts, self.prompt_details, self.reply_details))
        self.input_buckets, self.output_buckets = buckets("input"), buckets("output")
        self.reasoning_buckets = tuple(key for key in self.output_buckets if "reasoning" in bare_name(key))
        self.bucket_total, self.unit = among("total"), among("unit")


_layout = lru_cache(maxsize=512)(_Layout)


def _first(usage: Mapping[str, Any], keys: _Keys) -> int | None:
    for key in keys:
        if (count := as_count(usage[key])) is not None:
            return count
    return None


def _detail(usage: Mapping[str, Any], holders: _Keys, *names: str) -> int | None:
    for key in holders:
        if isinstance(details := usage[key], dict):
            for name in names:
                if (count := as_count(details.get(name))) is not None:
                    return count
    return None


def _named_counts(usage: Mapping[str, Any], layout: _Layout) -> TokenCounts:
    prompt, reply = _first(usage, layout.prompt), _first(usage, layout.reply)
    if layout.has_only_sides:
        return TokenCounts(prompt, reply)
    reasoning = _first(usage, layout.reasoning)
    if reasoning is None:
        reasoning = _detail(usage, layout.reply_details, "reasoning_tokens", "reasoningTokens", "reasoning")
    if prompt is not None and layout.tool_prompt:
        prompt += _first(usage, layout.tool_prompt) or 0
    total = _first(usage, layout.total)
    surplus = total - (prompt or 0) - (reply or 0) if total else None
    if prompt is not None and (surplus or layout.cache_read or layout.cache_write):
        cached = _cached_apart(usage, layout, prompt, surplus, reasoning or 0)
        prompt, surplus = prompt + cached, surplus and surplus - cached
    # Gemini counts thoughts apart, unless its total says otherwise. xAI does so under OpenAI's names.
    if reasoning and (surplus == reasoning or (surplus != 0 and _first(usage, layout.thoughts))):
        reply = (reply or 0) + reasoning
    return TokenCounts(prompt, reply, reasoning)


def _cached_apart(
    usage: Mapping[str, Any], layout: _Layout, prompt: int, surplus: int | None, reasoning: int
) -> int:
    """The cached tokens that `prompt` leaves out. `surplus` is what the total has beyond the two counts."""
    cached = (_first(usage, layout.cache_read) or 0) + (_first(usage, layout.cache_write) or 0)
    if cached > prompt or (cached and _first(usage, layout.openai_prompt) is None):
        return cached  # Anthropic and Bedrock.
    # Under OpenAI's names, LiteLLM includes them and Portkey does not.
    cached = cached or _detail(usage, layout.prompt_details, "cached_tokens", "cachedTokens") or 0
    return cached if surplus != reasoning and surplus in (cached, cached + reasoning) else 0


def _buckets(usage: Mapping[str, Any], layout: _Layout) -> TokenCounts:
    """Langfuse puts each token into one bucket: `input` is what `input_cached_tokens` and others leave."""
    if any(str(usage[key]).upper() not in ("TOKENS", "NONE", "") for key in layout.unit):
        return _NONE
    sides = layout.input_buckets, layout.output_buckets
    prompt, reply = (_first(usage, side[:1]) for side in sides)
    # Some clients fill the buckets with parts of `input` and `output`, which their total shows.
    if _first(usage, layout.bucket_total) != (prompt or 0) + (reply or 0):
        counts = ([n for key in side if (n := as_count(usage[key])) is not None] for side in sides)
        prompt, reply = (sum(side) if side else None for side in counts)
    return TokenCounts(prompt, reply, _first(usage, layout.reasoning_buckets))


def server_events(body: str) -> list[tuple[str, str]]:
    """The name and data of each event, without the pings and the closing `[DONE]`."""
    import httpx2  # It is slow to import, and few logs hold a stream.

    response = httpx2.Response(
        200,
        headers={"content-type": "text/event-stream; charset=utf-8"},
        # The blank line ends a last event that the server left open.
        content=f"{body}\n\n".encode(errors="replace"),
        request=httpx2.Request("GET", "/"),
    )
    events = httpx2.EventSource(response, max_event_size=None)
    return [(e.event, e.data) for e in events if e.event != "ping" and e.data not in ("", "[DONE]")]
