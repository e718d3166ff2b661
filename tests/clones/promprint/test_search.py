from dataclasses import replace
from random import Random

import numpy as np
import pytest
import torch

from tellsign.clones.promprint.contrasts import texts
from tellsign.clones.promprint.maker import Effort, Maker
from tellsign.clones.promprint.measuring import _readable
from tellsign.clones.promprint.objective import Objective
from tellsign.clones.promprint.paper import PaperSearch, PaperSettings
from tellsign.clones.promprint.survey import Survey
from tellsign.clones.promprint.swaps import SwapSearch, SwapSettings
from tellsign.clones.promprint.vocabulary import Vocabulary
from tellsign.clones.promprint.wording import Secrecy
from tellsign.local.scorer import Scorer
from tests.clones.promprint.stored import PROMPT, stored
from tests.local.tiny import tiny_model

CONTRASTS = texts("unrelated")["prompts"][:6]
QUERY = "hotel river budget"


@pytest.fixture(scope="module")
def scorer():
    return Scorer(tiny_model("qwen3"), lead="Answer.\n")


@pytest.fixture(scope="module")
def vocabulary(scorer):
    return Vocabulary(scorer.model)


@pytest.fixture(scope="module")
def paper(scorer, vocabulary):
    return PaperSearch(scorer, vocabulary, PROMPT, CONTRASTS, PaperSettings(query_words=3))


def plain_chances(model, system, message):
    ids = torch.tensor([model.encode(model.render(system, message))])
    return model.network(input_ids=ids).logits[0, -1].softmax(-1)


def chances(scorer, queries):
    """(prompts, queries, vocabulary)"""
    asked = [(system, query) for system in (PROMPT, *CONTRASTS) for query in queries]
    return scorer.logits(asked).softmax(-1).unflatten(0, (-1, len(queries)))


def test_the_target_token_has_the_widest_margin_of_the_uncommon_top_tokens(scorer, paper):
    token = paper.choose_token(QUERY)
    table = chances(scorer, [QUERY])[:, 0]
    margins = table[0] - table[1:].amax(0)
    top = table[0].topk(20).indices.tolist()
    assert token in top
    assert margins[token] > 0
    assert scorer.model.tokenizer.decode([token]).strip().isalpha()
    assert not any(paper._is_telling(other) for other in top if margins[other] > margins[token])


def test_optimising_raises_the_target_token_under_the_prompt_alone(scorer, paper):
    token = paper.choose_token(QUERY)
    soft = paper.optimise(QUERY, token)
    after = scorer.soft_logits([(system, soft) for system in (PROMPT, *CONTRASTS)]).softmax(-1)[:, token]
    assert after[0] > chances(scorer, [QUERY])[0, 0, token]
    assert after[0] > after[1:].max()


def test_the_pruned_last_step_finds_the_best_of_all_candidates(scorer, vocabulary, paper):
    rng = Random(0)
    queries = [" ".join(rng.sample(vocabulary.words, 3)) for _ in range(100)]
    token = paper.choose_token(QUERY)
    table = chances(scorer, queries)[..., token]
    assert paper.best(queries, token) == queries[(table[0] - table[1:].amax(0)).argmax()]


def test_a_hit_counts_every_token_that_starts_with_the_text(scorer, vocabulary):
    probabilities, token = chances(scorer, [QUERY])[0], vocabulary.texts.index("s")
    alike = [at for at, text in enumerate(vocabulary.texts) if text.lstrip().startswith("s")]
    found = vocabulary.hit_chances(probabilities, torch.tensor([[token]]))
    assert len(alike) > 10
    assert float(found) == pytest.approx(float(probabilities[0, alike].sum()), abs=1e-5)


def test_initials_count_every_token_that_starts_with_them_in_any_case(scorer, vocabulary):
    probabilities = chances(scorer, [QUERY])[0]
    alike = [at for at, text in enumerate(vocabulary.texts) if text.strip().lower().startswith("re")]
    found = vocabulary.by_initials(probabilities)[0]
    assert len(alike) > 1
    assert float(found[vocabulary.initials.index("re")]) == pytest.approx(
        float(probabilities[0, alike].sum())
    )


def test_swaps_widen_the_contrast_and_the_gradient_finds_better_ones_than_chance(scorer, vocabulary):
    objective = Objective(scorer, vocabulary, [PROMPT], CONTRASTS, Secrecy(PROMPT))
    starts = Survey(objective, 0.1, Random(0)).pairs(8)

    def contrast(steps, guided):
        settings = SwapSettings(steps, candidates=4, top_k=2, same_length=True, guided=guided)
        tracks = [replace(track, tried=set()) for track in starts]
        found = SwapSearch(objective, settings, Random(0)).run(tracks, 8, lambda *_: None)
        queries, tokens = zip(*found, strict=True)
        table = chances(scorer, queries)[:, range(8), tokens]
        return float((table[0].log() - table[1:].mean(0)).mean())

    assert contrast(0, True) < contrast(5, False) < contrast(5, True)


@pytest.mark.parametrize(
    ("architecture", "method"),
    [("qwen3", "paper"), ("mistral", "contrastive"), ("gemma4_text", "contrastive"), ("lfm2", "contrastive")],
)
def test_a_pair_is_typable_and_secret_and_its_probability_holds_for_its_text(architecture, method):
    model, secrecy = tiny_model(architecture), Secrecy(PROMPT)
    effort = Effort(SwapSettings(steps=1, candidates=4), 0.1, (1, 2, 0), (1, 2, 1), 2, 1, 1)
    made = Maker(model, method, effort, prefix="Answer: ", seed=0).search(PROMPT, ["one", "two"], 2)
    assert (len(made.pairs), made.panel.count("lookalike")) == (2, 4)
    for pair in made.pairs:
        query = pair.query.removeprefix("Answer: ")
        assert pair.query == f"Answer: {query.strip()}"
        assert query.isascii() and query.isprintable()
        assert secrecy.allows_query(query) and secrecy.allows_token(pair.token)
        token = Vocabulary(model).texts.index(pair.token)
        assert pair.probability == pytest.approx(
            float(plain_chances(model, PROMPT, pair.query)[token]), abs=2e-4
        )


def test_the_stored_chances_are_the_models(smol):
    made, own = stored(), stored().panel.index("own")
    texts = [smol.tokenizer.decode([token]).strip().lower() for token in range(len(smol.tokenizer))]
    first = plain_chances(smol, PROMPT, made.openings.queries[0])
    for opening, chance in zip(made.openings.texts, made.openings.chances[-1, own, 0], strict=True):
        exact = first[[token for token, text in enumerate(texts) if text.startswith(opening)]].sum()
        assert chance == pytest.approx(float(exact), rel=0.05, abs=1e-4)


def test_a_letter_that_is_often_a_token_of_its_own_is_not_split_by_the_next():
    initials, counts = ["p", "pa", "pi", "s", "sa", "si"], np.array([[5, 2, 1, 0.1, 4, 3]] * 2)
    assert _readable(initials, counts) == {"p": [0, 1, 2], "sa": [4], "si": [5]}
