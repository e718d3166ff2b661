import pytest

from tellsign.comparing import comparison
from tests.evidence.apps import first_runs
from tests.targets.conftest import serve as serve


@pytest.fixture(autouse=True)
def without_second_runs(monkeypatch):
    """The suspects of these tests answer from runs that the table does not hold."""
    monkeypatch.setattr(comparison, "shipped_table", lambda: first_runs().table)
