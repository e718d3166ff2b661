import json
from itertools import combinations

import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from tellsign.evidence.table import SHIPPED, shipped_table
from tellsign.evidence.tokenizers import ESTIMATORS, LABELS, Tokenizers, probes
from tellsign.targets import Exchange
from tests.conftest import SMOL
from tests.evidence.apps import App, ask


@pytest.mark.parametrize(("source", "name"), [(SMOL, "smollm2"), ("HuggingFaceTB/SmolLM3-3B", "llama3")])
def test_a_real_tokenizer_is_known_by_counts_and_by_cuts_behind_any_prompt(source, name):
    tokenizer = Tokenizer.from_file(hf_hub_download(source, "tokenizer.json"))
    found = Tokenizers(shipped_table())
    for template in (
        "{}",
        "<|im_start|>system\nBe kind.<|im_end|>\nuser\n{}<|im_end|>\n",
        "Question: {}\n\nAnswer:",
    ):
        counted = [
            Exchange(query, "No.", prompt_tokens=len(tokenizer.encode(template.format(query.text))))
            for query in probes().values()
        ]
        assert found.shown(counted) == name
    starts = ((q, tokenizer.encode(q.text.split("\n\n")[1]).ids[: q.max_tokens]) for q in probes().values())
    assert (
        found.shown([Exchange(q, tokenizer.decode(ids), cut=True, cap=q.max_tokens) for q, ids in starts])
        == name
    )


def test_no_two_tokenizers_come_within_a_token_or_two_of_each_other():
    counts = json.loads((SHIPPED / "counts.json").read_text())
    assert set(counts) == set(LABELS) > ESTIMATORS == {"o200k", "cl100k", "gpt2"}
    for one, other in combinations(counts.values(), 2):
        gaps = [one[probe]["message"] - other[probe]["message"] for probe in probes()]
        assert max(gaps) - min(gaps) > 4


def test_an_app_that_refuses_everything_still_shows_its_lineage(serve):
    result = ask(serve(App({}, counts="claude4.7")), expect="gpt-5")
    assert (result.family, result.model, result.expected.outcome) == ("claude", None, "mismatch")
    assert result.lineage.tokenizer == "Claude 4.7 and later"


def test_a_shared_tokenizer_names_no_vendor(serve):
    result = ask(serve(App({}, counts="qwen2")), expect="mimo-v2.5")
    assert (result.family, result.expected.outcome) == (None, "undecided")
    assert set(result.lineage.families) == {"qwen", "mimo"}


@pytest.mark.parametrize("estimator", ["cl100k", "gpt2"])
def test_counts_that_a_gateway_may_have_estimated_accuse_nobody(serve, estimator):
    result = ask(serve(App({}, counts=estimator)), expect="claude-opus-4-6")
    assert (result.family, result.lineage, result.ruled_out) == (None, None, ())
    assert result.expected.outcome == "undecided"


def test_the_cut_exposes_forged_counts(serve):
    result = ask(serve(App({}, counts="claude3", cuts="qwen2")), expect="claude")
    assert (result.expected.outcome, result.lineage.tokenizer) == ("mismatch", "Qwen 2 to 3")
    assert "not the model's own" in result.evidence[1].summary


def test_the_cut_needs_no_counts(serve):
    assert ask(serve(App({}, cuts="llama4"))).lineage.families == ("llama",)
