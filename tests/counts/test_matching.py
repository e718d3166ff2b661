import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellsign.evidence.table import shipped_table
from tellsign.evidence.tokenizers.logged import Call, match_calls
from tellsign.evidence.tokenizers.probing import tokenizers_of
from tellsign.logs import Reply
from tellsign.stats.change_points import change_points
from tests.counts.real import AT_HAND, LINES, TEXTS

CASES = {
    "name": st.sampled_from(AT_HAND),
    "is_short": st.booleans(),
    "size": st.integers(5, 120),
    "seed": st.integers(0, 999),
}


def replies(counts, texts, offset=lambda: 1, **fields):
    return [Call.of(Reply(text, reply_tokens=counts[text] + offset(), **fields)) for text in texts]


@given(**CASES, noisy=st.sampled_from([0, 0.1, 0.4, 1]), spread=st.integers(1, 30))
def test_noise_never_shows_another_tokenizer(counts, name, is_short, size, seed, noisy, spread):
    chance = random.Random(seed)
    calls = replies(
        counts[name],
        chance.sample(LINES if is_short else TEXTS, size),
        lambda: (chance.random() < noisy) * chance.randint(0, spread),
    )
    assert all(name in match.tokenizers for match in match_calls(calls, counts).matches)


@given(**CASES | {"name": st.sampled_from([name for name in AT_HAND if name != "gpt2"])})
def test_a_tokenizer_that_is_not_at_hand_never_gets_its_model_accused(counts, name, is_short, size, seed):
    others = {other: own for other, own in counts.items() if other != name}
    found = match_calls(
        replies(counts[name], random.Random(seed).sample(LINES if is_short else TEXTS, size)), others
    )
    model = next(record.name for record in shipped_table().records if name in record.tokenizers)
    assert all(m.may_be_estimate or m.fits(shipped_table(), model) is not False for m in found.matches)


def test_changes_of_host_and_reported_reasoning_leave_one_tokenizer(counts):
    own = counts["smollm2"]
    calls = replies(own, TEXTS[:10]) + replies(own, TEXTS[10:20], lambda: 40)
    calls += [
        call
        for n in range(20, 30)
        for call in replies(own, [TEXTS[n]], lambda n=n: 9 * n + 1, reasoning_tokens=9 * n)
    ]
    found = match_calls(calls, counts)
    assert ([match.tokenizers for match in found.matches], set(found.labels)) == ([("smollm2",)], {0})


def test_repeats_of_one_call_show_nothing(counts):
    assert match_calls(replies(counts["claude3"], TEXTS[:2] * 50), counts).matches == ()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("anthropic/claude-sonnet-4-6", {"claude3"}),
        ("claude-opus-9", {"claude3", "claude4.7"}),
        ("mistral-large-latest", {"mistral1", "tekken"}),
        ("mimo-v9", {"qwen2", "qwen3.5"}),
        ("glm-4.6", {None}),
        ("prod-chat", set()),
    ],
)
def test_an_alias_or_a_new_version_may_have_any_tokenizer_of_its_kin(name, expected):
    assert tokenizers_of(shipped_table(), name) == expected


def test_a_change_point_is_a_run_and_not_a_share():
    assert change_points(np.repeat([0, 1, 0], [40, 10, 50])) == [40, 50]
    shuffled = (np.random.default_rng(seed).permutation(np.repeat([0, 1], [90, 10])) for seed in range(50))
    assert sum(bool(change_points(labels)) for labels in shuffled) <= 1
