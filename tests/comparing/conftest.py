import pytest

from tellsign.comparing import comparison
from tests.comparing.relays import DEAR
from tests.evidence.apps import first_runs


@pytest.fixture(autouse=True)
def without_the_runs_that_answer(monkeypatch, without_second_runs):
    """Suspects answer from second runs, and the official side as DEAR. The table holds neither."""
    monkeypatch.setattr(comparison, "shipped_table", lambda: first_runs(DEAR).table)
