import pytest

from tests.clones.leakage.apps import FERRY


@pytest.fixture
def prompt_file(tmp_path):
    path = tmp_path / "prompt.txt"
    path.write_text(FERRY)
    return path
