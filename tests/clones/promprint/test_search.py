from dataclasses import replace
from random import Random

import pytest
import torch

from tellsign.clones.promprint.contrasts import texts
from tellsign.clones.promprint.maker import QUICK, Maker
from tellsign.clones.promprint.paper import PaperSearch, PaperSettings
from tellsign.clones.promprint.swaps import SwapSearch, SwapSettings
from tellsign.clones.promprint.vocabulary import Vocabulary
from tellsign.clones.promprint.wording import Secrecy
from tellsign.local.scorer import Scorer
from tests.clones.promprint.stored import PROMPT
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


def test_swaps_widen_the_contrast_and_the_gradient_finds_better_ones_than_chance(scorer, vocabulary):
    def contrast(steps, guided):
        settings = SwapSettings(candidates=4, top_k=2, guided=guided)
        search = SwapSearch(scorer, vocabulary, [PROMPT], CONTRASTS, Secrecy(PROMPT), settings, Random(0))
        tracks = search.choose(texts("queries")["starts"][:24], 8)
        search.run(tracks, 8, steps, lambda *_: None)
        table = chances(scorer, [track.query for track in tracks])[:, range(8), [t.token for t in tracks]]
        return float((table[0].log() - table[1:].mean(0)).mean())

    assert contrast(0, True) < contrast(5, False) < contrast(5, True)


@pytest.mark.parametrize(
    ("architecture", "method"),
    [("qwen3", "paper"), ("mistral", "contrastive"), ("gemma4_text", "contrastive"), ("lfm2", "contrastive")],
)
def test_a_pair_is_typable_and_secret_and_its_probability_holds_for_its_text(architecture, method):
    model, secrecy = tiny_model(architecture), Secrecy(PROMPT)
    effort = replace(
        QUICK, search=SwapSettings(steps=1, candidates=4), held_out=(1, 2, 1), controls=1, control_steps=1
    )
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
