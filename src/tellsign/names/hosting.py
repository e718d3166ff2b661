"""What hosts put around a model's name: paths, regions, revisions, quantisation and odd separators."""

import re

from tellsign.names.lexicon import EVERYDAY, FAMILY_OF_SERIES, TIERS

_LONGEST = 300
_DISTINCT_SERIES = "|".join(sorted(FAMILY_OF_SERIES.keys() - EVERYDAY))
_LONG_TIERS = "|".join(sorted(tier for tier in TIERS if len(tier) > 2 and tier != "oss"))
_STORAGE = re.compile(
    r"(?:/(?:snapshots/[^/]*+|[\da-f]{12,}+|v?\d{1,3}|(?:nv|mx)?fp\d+|bf16|int\d|i?q\d\w*|awq|gptq|gguf|onnx|hf"
    r"|latest|main|current|original|weights|model(?:\.\w+)?))+$"
)
"""The folders and files in which a model's own folder keeps its weights."""
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r":(?:stream)?(?:generatecontent|rawpredict)$|\.gguf$|\[\w+\]$|@(?:default|latest)$", ""),
        (r"^(?:[a-z][a-z_-]*:)(?=[a-z]{3,}[-\d.]+\w)(?<!ft:)(?!latest)", ""),  # openai:gpt-4o
        # Bedrock
        (r"^(?:[a-z-]+\.)*(deepseek)\.(?=[rv]\d)", r"\1-"),
        (r"^(?:[a-z][a-z-]*(?:21)?\.)+(?=[a-z])", ""),
        (r"(:\d):\w+$", r"\1"),
        (r"claude-v(\d)(?::(\d))?$", lambda found: f"claude-{found[1]}.{found[2] or 0}"),
        (r"-v0:(\d)$", r"-v0.\1"),
        (r"(?<=sonnet)-v2(?=@|$)", ""),
        (r"^(nemotron.*-v\d|deepseek-v\d):\d$", r"\1"),
        (r"-v?\d:\d$|(?<=\d)-v1$", ""),
        # Quantisation, context length and the number of experts
        (
            r"[-:_.](?:ud-)?(?:i?q\d(?:_\w+)?|(?:nv|mx)?fp\d+|bf16|f16|int\d|\d+bit|w\da\d+|qat)(?![a-z\d])",
            "",
        ),
        (r"-(?:\d+e|4096|8192|32768|131072)(?![a-z\d])", ""),
        (r"\+", "-plus"),
        (r"(?<=\d)[p_](?=\d(?![\db]))", "."),  # Fireworks and OVHcloud
        (r"[^a-z\d.]+|\.(?!\d)|(?<!\d)\.", "-"),
        (r"gpt-?([345])([1-9])(?![\d.])", r"gpt-\1.\2"),  # Azure allowed no dots.
        (r"(gpt-?\do?)(?=mini|nano|turbo)", r"\1-"),
        (r"gpt-?4-o\b", "gpt-4o"),
        (r"\b(gpt|yandex|chat|deep)-(oss|gpt|seek)\b", r"\1\2"),
        (rf"\b({_DISTINCT_SERIES})(?=[vrkm]\d|(?:{_LONG_TIERS})(?![a-z]))", r"\1-"),  # deepseekv3
        (r"\bllama-v(?=\d)", "llama-"),
        (r"\bdoubao-seed\b", "seed"),
        (rf"\b({'|'.join(FAMILY_OF_SERIES)}|small|medium|large|opus|sonnet|haiku)(?=\d)", r"\1-"),
    )
]


def bare_words(name: str) -> tuple[list[str], list[str]]:
    """The words of the name itself, and those of the path that leads to it."""
    plain = name[-_LONGEST:].strip().casefold().replace("\\", "/")
    # The Hugging Face cache, which vLLM reports as the name: models--owner--name/snapshots/hash.
    plain = re.sub(r"models--([^/]+?)--([^/]+)/snapshots/.*", r"\1/\2", plain)
    plain = plain.rstrip("/")
    path, _, own = (_STORAGE.sub("", plain) or plain).rpartition("/")
    for pattern, replacement in _REWRITES:
        own = pattern.sub(replacement, own)
    return [word for word in own.split("-") if word], re.findall(r"[a-z\d]+", path)
