from collections import Counter

import numpy as np
import pytest

from tellsign.evidence.style.ngrams import (
    BATCH,
    BITS,
    WORD,
    character_kernel,
    count_character_ngrams,
    count_ngrams,
    sublinear_tf,
)

TEXTS = ["The cat, the cat.\n\n- **One**: two", "", "a", "猫が好きです。", "nul\0l \ud800 😀"]


@pytest.mark.parametrize("count", [count_ngrams, count_character_ngrams])
def test_a_text_has_the_same_counts_in_any_company(count):
    together = count(TEXTS * (BATCH // 4))
    for row in [*range(len(TEXTS)), BATCH - 1, BATCH, together.shape[0] - 1]:
        assert (together[[row]] != count([TEXTS[row % len(TEXTS)]])).nnz == 0
    assert count([]).shape == (0, together.shape[1])


def test_character_ngrams_are_those_of_the_plain_definition():
    text = "\0banana band"
    plain = Counter(text[at : at + n] for n in (2, 3, 4) for at in range(len(text) - n + 1))
    assert sorted(count_character_ngrams([text[1:]]).data) == sorted(plain.values())


@pytest.mark.parametrize("text", ["ab ab cd", "猫猫犬", "กกข", "ကကခ"])
def test_words_are_counted_in_scripts_with_and_without_spaces(text):
    counts = count_ngrams([text])
    assert sorted(counts.data[counts.indices >> BITS == WORD]) == [1, 2]


def test_weighted_rows_have_unit_length_unless_empty():
    weighted = sublinear_tf(count_character_ngrams(TEXTS))
    assert (weighted * weighted).sum(axis=1) == pytest.approx([1, 0, 1, 1, 1], abs=1e-5)


def test_the_kernel_is_high_for_like_texts_and_zero_for_unlike():
    kernel = character_kernel(["It opened in 1911.", "It opened in 1912.", "猫が好きです。"])
    assert np.diag(kernel) == pytest.approx(1)
    assert 0.8 < kernel[0, 1] < 1
    assert kernel[0, 2] == 0
