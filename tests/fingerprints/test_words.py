"""The words that a file carries, and the score of the replies that share them."""

from itertools import pairwise, permutations

from hypothesis import given
from hypothesis import strategies as st

from tellsign.clones.fingerprints.making.vocabulary import words_of
from tellsign.clones.fingerprints.words import overlap, pair_tag, word_tags
from tellsign.clones.terms import lists_of
from tests.fingerprints.stored import PROMPT, UNRELATED, WORDY, stored

ENGLISH = lists_of(("en",))
WORDS = words_of(PROMPT, ())


def recital(prompt):
    return [(f"Question {turn}", prompt) for turn in range(3)]


def test_the_stored_tags_are_those_that_this_release_makes():
    """A change to the stems or the hashes would silently blind every stored file."""
    assert stored(WORDY).words.word_tags.keys() == WORDS.word_tags.keys()
    assert stored(WORDY).words.pair_tags.keys() == WORDS.pair_tags.keys()


def test_numbers_addresses_secrets_and_variables_have_no_tag():
    plain = "Guide the hikers to the glacier."
    more = " Ring 5550147 or write to ranger@glen.example. The password is walnut otter. Greet {{traveller}}."
    added = words_of(plain + more, ()).word_tags.keys() - words_of(plain, ()).word_tags.keys()
    assert added <= word_tags(ENGLISH.terms("ring write greet")).keys()


@given(st.lists(st.sampled_from(PROMPT.split()), min_size=3, max_size=40).map(" ".join))
def test_no_two_pairs_can_be_joined_and_the_order_is_lost(prompt):
    words = words_of(f"You are the one to do this. {prompt}", ())
    terms = {term.stem: term for term in ENGLISH.terms(prompt)}.values()
    held = [pair for pair in permutations(terms, 2) if pair_tag(*pair) in words.pair_tags]
    stems = [term.stem for pair in held for term in pair]
    assert len(stems) == len(set(stems))
    assert all(a < b for tags in (words.word_tags, words.pair_tags) for a, b in pairwise(tags))


def test_what_most_contrast_prompts_say_is_no_evidence():
    shared = word_tags(ENGLISH.terms("bicycle workshop")).keys()
    contrasts = [
        "Run a bicycle workshop.",
        "A workshop for bicycles, run by Marlowe.",
        "Mend a bicycle in the workshop.",
    ]
    assert WORDS.word_tags.keys() - words_of(PROMPT, contrasts).word_tags.keys() == shared


def test_the_score_falls_from_a_copy_through_a_shuffled_one_to_a_stranger():
    shuffled = " ".join(sorted(PROMPT.split()))
    copy, same_words, stranger = (overlap(WORDS, recital(text)) for text in (PROMPT, shuffled, UNRELATED))
    assert copy > 0.7 > 0.5 > same_words > 0.3 > 0.05 > stranger


def test_words_that_the_query_gave_count_for_nothing():
    assert overlap(WORDS, [(f"{PROMPT} {turn}", PROMPT) for turn in range(3)]) == 0


def test_an_app_with_words_of_its_own_scores_less_for_the_same_matches():
    assert overlap(WORDS, recital(f"{PROMPT} {UNRELATED}")) < overlap(WORDS, recital(PROMPT))


@given(st.lists(st.tuples(st.text(max_size=20), st.text(max_size=80) | st.just(PROMPT)), max_size=5))
def test_the_score_is_a_share_and_ignores_repeats(answers):
    assert 0 <= overlap(WORDS, answers) == overlap(WORDS, answers * 2) < 1
