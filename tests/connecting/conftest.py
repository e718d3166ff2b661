import pytest

from tests.targets.conftest import browser, serve_socket

__all__ = ["browser", "serve_socket"]


@pytest.fixture
def saved(tmp_path):
    def write(text, name="request.txt", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding=encoding)
        return tmp_path / name

    return write
