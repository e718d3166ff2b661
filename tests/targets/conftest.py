import pytest

from tests.targets.loopback import Server


@pytest.fixture
def serve():
    """Starts loopback servers, each answering with a function of the request."""
    servers = []

    def start(answer, tls=None):
        servers.append(Server(answer, tls))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def app_file(tmp_path):
    def write(text):
        path = tmp_path / "app.toml"
        path.write_text(text, encoding="utf-8")
        return path

    return write
