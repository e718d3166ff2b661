import os
import threading

import pytest
from websockets.sync.server import serve as socket_server

from tellsign import InputError
from tests.connecting.fronts.serving import offline_browser


@pytest.fixture
def app_file(tmp_path):
    def write(text):
        path = tmp_path / "app.toml"
        path.write_text(text, encoding="utf-8")
        return path

    return write


@pytest.fixture
def serve_socket():
    """Starts WebSocket servers on loopback, each with a function of the connection, and gives their URLs."""
    servers = []

    def start(handler, **options):
        servers.append(socket_server(handler, "127.0.0.1", 0, **options))
        threading.Thread(target=servers[-1].serve_forever, daemon=True).start()
        return f"ws://127.0.0.1:{servers[-1].socket.getsockname()[1]}"

    yield start
    for server in servers:
        server.shutdown()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """One open tab keeps Chromium running for a module's tests."""
    from tellsign.targets.page.browser import Browser, find_browser

    try:
        program = find_browser()
    except InputError:
        if os.environ.get("CI"):
            raise
        pytest.skip("Chromium is not installed.")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TELLSIGN_BROWSER", str(offline_browser(program, tmp_path_factory.mktemp("browser"))))
        kept = Browser(None)
        kept.visit(lambda tab: tab.page.title())
        yield
        kept.close()
