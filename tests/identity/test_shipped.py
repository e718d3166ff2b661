"""The shipped reference, on real replies that it was not trained on."""

from collections import defaultdict
from pathlib import Path

import pytest

from tellsign.cli.models import summary
from tellsign.identity import enroll, identify, models
from tellsign.identity.reference import SHIPPED
from tellsign.logs import Reply, read_replies
from tests.identity.writers import DAMSON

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


def test_recorded_smollm_apps_get_no_other_name_and_mostly_rank_first(results):
    assert {result.family for result in results} <= {"smollm", None}
    assert not any("smollm" in result.ruled_out for result in results)
    assert [result.families[0].family for result in results].count("smollm") >= 10
    assert [result.family for result in results].count("smollm") >= 3


@pytest.mark.xfail(strict=True, reason="A missed aim; see SmolLM2 apps in docs/figures.md.")
def test_recorded_smollm_apps_are_recognised(results):
    assert [result.family for result in results].count("smollm") >= len(results) / 2
    assert all(result.families[0].family == "smollm" for result in results)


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
        assert identify(replies=replies, reference=grown).families[0].family == before.families[0].family
