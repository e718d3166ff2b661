"""The corpus, split into what may shape the method and what is only reported on."""

import random
import re
import zlib
from collections import defaultdict
from dataclasses import replace

import pyarrow.parquet as pq

from tellsign.logs import Reply

REPORT_ONLY = ("coachbench", "givecare", "spiral_bench", "es_business", "roleplay_ja", "edubench_zh")
"""No weight has seen these. The last two helped to set what a swap between conversations must score."""
FOLDS = (
    ("independence", "misguided", "legal_qa", "slopscore", "arena_ru", "bullshitbench"),
    ("sycon", "home_assistant", "personality_values", "personality_freeflow", "multivac", "arena_hard_ko"),
    ("sycobench", "probe_cutoff", "biblebench", "shaberi_ja", "arena_hard_en", "benchpress", "dreams"),
)
"""The development sources. Each fold is judged with weights that were fitted on the other two."""
APP_LIKE = ("independence", "home_assistant", "sycon", "sycobench")
"""The development sources that are most like apps."""
OTHER_WORK = ("independence", "benchpress", "multivac", "personality_values", "sycobench", "misguided")
"""Where a log of another source finds the same model at another kind of work."""
PLAIN = " plain"
_MOST_REPLIES = 240
_LARGE = ("arena_hard_en", "arena_hard_ko", "arena_ru", "shaberi_ja")
_NO_PLAIN_COPY = ("home_assistant", "probe_cutoff", *_LARGE[:3])
_MARKUP = re.compile(r"^\s*(?:#+ .*|[-*•] |\d+\. |[-=|: ]{3,}$)|[*`]+", re.MULTILINE)


def _rows(folder, source, columns=None):
    return pq.read_table(folder / f"{source}.parquet", columns=columns).to_pylist()


def report_only_models(folder):
    """All models of the English report-only sources, and a fifth of the others."""
    named = {row["model"] for source in REPORT_ONLY[:3] for row in _rows(folder, source, ["model"])}
    return lambda model: model in named or zlib.crc32(model.encode()) % 5 == 0


def read(folder, sources, wanted=lambda model: True, most_models=200):
    """Replies by source and model, in the source's order. A model keeps its commonest host and mode."""
    replies = []
    for source in sources:
        variants = defaultdict(lambda: defaultdict(list))
        for row in _rows(folder, source):
            if row["family"] != "other" and wanted(row["model"]):
                variants[row["model"]][row["variant"]].append(row)
        cells = [max(own.values(), key=len) for _, own in sorted(variants.items())]
        for rows in random.Random(0).sample(cells, min(len(cells), most_models)):
            names = ("response", "prompt", "system", "model", "family", "source", "prompt_id")
            replies += [Reply(**{name: row[name] for name in names}) for row in rows[:_MOST_REPLIES]]
    return replies


def at_other_hosts(folder, source, wanted):
    """The replies that `read` leaves out, in a list for each model, host and mode."""
    variants = defaultdict(lambda: defaultdict(list))
    for row in _rows(folder, source):
        if row["family"] != "other" and wanted(row["model"]):
            reply = Reply(**{name: row[name] for name in ("response", "prompt", "model", "family")})
            variants[row["model"]][row["variant"]].append(reply)
    return [cell for own in variants.values() for cell in sorted(own.values(), key=len, reverse=True)[1:]]


def plain(reply):
    """The reply as an app that asks for a few sentences without markup might have got it."""
    text = " ".join(_MARKUP.sub("", reply.response[:1200]).split())
    end = re.search(r"[.!?。](?= |$)|。", text[200:500])
    return replace(reply, response=text[: 200 + end.end() if end else 400], source=reply.source + PLAIN)


def development(folder):
    """With plain copies, so that the weights do not come to depend on markup and length."""
    is_held_back = report_only_models(folder)
    replies = []
    for source in (source for fold in FOLDS for source in fold):
        own = read(folder, [source], lambda model: not is_held_back(model), 20 if source in _LARGE else 60)
        replies += own + ([] if source in _NO_PLAIN_COPY else [plain(reply) for reply in own])
    return replies
