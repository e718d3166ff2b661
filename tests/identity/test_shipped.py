"""The shipped reference, on real replies that it was not trained on."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from tellsign.cli.references import summary
from tellsign.identity import Reference, enroll, identify, models
from tellsign.identity.reference import SHIPPED
from tellsign.logs import Reply, read_replies
from tests.identity.writers import DAMSON, judge

WRONG_NAMES, WRONG_AMONG_CANDIDATES, RULED_OUT = 0.03, 0.05, 0.01
"""The promises of docs/methods/identify.md, from five replies on."""
FRENCH = [
    "Le jardin demande beaucoup d'eau en été, quand le vent souffle du sud et que la terre est sèche.",
    "Pour préparer cette soupe, il faut couper les légumes en petits morceaux et les cuire une heure.",
    "Nous vous conseillons de réserver votre billet à l'avance, car les trains sont complets le vendredi.",
]


@pytest.fixture(scope="module")
def apps():
    found = defaultdict(list)
    for reply in read_replies(Path(__file__).parents[2] / "data" / "smollm-test.jsonl"):
        found[reply.model, reply.app].append(reply)
    return list(found.values())


def test_it_is_small_credits_its_sources_and_holds_no_prompt():
    catalogue = models()
    assert sum(file.stat().st_size for file in SHIPPED.iterdir()) < 20_000_000
    assert all(source.credit for source in catalogue.sources)
    assert "from apps that the reference had not seen" in summary(catalogue)[1]
    assert catalogue.probes and not any(probe.text for probe in catalogue.probes)


@pytest.fixture(scope="module")
def results(apps):
    return [identify(replies=replies) for replies in apps]


def test_it_keeps_the_promised_rate_of_wrong_names_in_every_language_that_names_models():
    portable = [language for language in models().languages if language.portable]
    assert [language.name for language in portable] == ["en", "ja"]
    for check in (check for language in portable for check in language.validations):
        assert check.named_wrong <= WRONG_NAMES


def most_errors(rate, trials):
    """The count that a true `rate` exceeds less than once in twenty."""
    return stats.binom.ppf(0.95, trials, rate)


def test_unseen_apps_are_misnamed_or_ruled_out_no_more_than_promised(apps, results):
    for own in (results, [judge(Reference.load(), replies[:5]) for replies in apps]):
        wrong = sum(result.family not in ("smollm", None) for result in own)
        assert wrong <= most_errors(WRONG_NAMES, len(apps))
        assert sum("smollm" in result.ruled_out for result in own) <= most_errors(RULED_OUT, len(apps))


def test_a_list_of_wrong_candidates_gets_a_name_no_more_than_promised(apps):
    others = {model.family for model in models().models if "en" in model.languages} - {"smollm", "other"}
    results = [judge(Reference.load(), replies, others) for replies in apps]
    assert all(result.language == "en" and "no replies" not in result.reason for result in results)
    named = sum(result.family is not None for result in results)
    assert named <= most_errors(WRONG_AMONG_CANDIDATES, len(apps))


def test_unseen_apps_are_recognised_at_least_as_often_as_the_reference_says(results):
    [stated] = (check for check in models().languages[0].validations if check.left_out == "apps")
    assert np.mean([result.families[0].family == "smollm" for result in results]) >= stated.family_accuracy
    assert np.mean([result.family == "smollm" for result in results]) >= stated.named_right > 0


def test_another_language_is_inconclusive():
    result = identify(replies=map(Reply, FRENCH))
    assert (result.verdict, result.language) == ("inconclusive", None)
    assert "language" in result.reason


def test_a_candidate_without_replies_in_the_language_makes_it_inconclusive(apps):
    result = identify(replies=apps[0], candidates="smollm,gigachat_max")
    assert result.verdict == "inconclusive"
    assert "(en) from gigachat_max" in result.reason


def test_enrolling_into_it_takes_no_replies_from_a_known_model(apps, results):
    grown = enroll("damson-1", replies=DAMSON.replies(40)).reference
    assert identify(replies=DAMSON.replies(10, seed=1), reference=grown).model == "damson-1"
    for replies, before in zip(apps, results, strict=True):
        assert judge(grown, replies).families[0].family == before.families[0].family
