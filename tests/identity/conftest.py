import pytest

from tellsign.identity import train
from tests.identity.writers import KNOWN, PROMPTS


@pytest.fixture(scope="session")
def corpus():
    """Each writer answers six prompts ten times."""
    return [reply for writer in KNOWN for reply in writer.replies(60, prompts=PROMPTS[:6])]


@pytest.fixture(scope="session")
def reference(corpus):
    return train(corpus)


@pytest.fixture(scope="session")
def folder(reference, tmp_path_factory):
    path = tmp_path_factory.mktemp("reference") / "made"
    reference.save(path)
    return path
