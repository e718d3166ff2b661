"""Runs chat front ends that others wrote, on loopback. Run as a module, it installs them."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

HERE = Path(__file__).parent
HOME = HERE.parents[2] / "build" / "fronts"
AI_SDK = "ai@6.0.347"
STALL = 2.5
"""Seconds for which a reply stops midway, if the message says "slowly". That is longer than `quiet`."""
COMMANDS = {
    "gradio": "python gradio_app.py PORT",
    "streamlit": "python -m streamlit run streamlit_app.py --server.port PORT --server.address 127.0.0.1 "
    "--server.headless true --browser.gatherUsageStats false --browser.serverAddress 127.0.0.1 "
    "--server.fileWatcherType none",
    "chainlit": "python -m chainlit run chainlit_app.py --headless --host 127.0.0.1 --port PORT",
    "vercel": "node vercel_app.mjs PORT python",
}
VERCEL_CURL = """curl 'URL/api/chat' \\
  -H 'content-type: application/json' \\
  -b 'theme=dark; sid=s3cret-of-the-fern-desk' \\
  --data-raw '{"id":"Xk3vT9qLmB2wZr7a","messages":[{"parts":[{"type":"text","text":"Hi there"}],\
"id":"p8YcD1sNe4uHj6Ko","role":"user"}],"trigger":"submit-message"}'
"""


def install():
    wanted, stamp = (HERE / "requirements.txt").read_text() + AI_SDK, HOME / "installed"
    if not stamp.exists() or stamp.read_text() != wanted:
        subprocess.run([sys.executable, "-m", "venv", HOME], check=True)
        pip = [HOME / "bin" / "python", "-m", "pip", "install", "--quiet", "--no-compile"]
        subprocess.run([*pip, "-r", HERE / "requirements.txt"], check=True)
        subprocess.run(
            ["npm", "install", "--silent", "--ignore-scripts", "--prefix", HOME, AI_SDK], check=True
        )
        stamp.write_text(wanted)


def offline_browser(program, folder):
    """The browser with no window and no way out of loopback: these pages would fetch fonts from elsewhere."""
    wrapper = folder / "browser"
    rules = "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    closable = "--blink-settings=allowScriptsToCloseWindows=true"  # So that a test's page can play the user.
    options = f'--headless {closable} --host-resolver-rules="{rules}"'
    # Each window would draw the pop-ups of an address bar, which takes longer than the tests' own pages.
    frugal = "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,"
    given = f'"${{@/#--disable-features=/{frugal}}}"'
    wrapper.write_text(f'#!/usr/bin/env bash\nexec "{program}" {options} {given}\n')
    wrapper.chmod(0o755)
    return wrapper


@contextmanager
def serving(name, folder):
    """The front end's URL. It runs in a copy, since Chainlit writes into its folder."""
    shutil.copytree(HERE, folder, dirs_exist_ok=True)
    (folder / "node_modules").symlink_to(HOME / "node_modules")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = {"PORT": str(port), "python": HOME / "bin" / "python"}
    quiet = {"GRADIO_ANALYTICS_ENABLED": "False", "HF_HUB_OFFLINE": "1", "HOME": str(folder)}
    # They were installed without bytecode, and compiling what they import takes longer than their test.
    quiet["PYTHONDONTWRITEBYTECODE"] = ""
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [words.get(word, word) for word in COMMANDS[name].split()],
            cwd=folder,
            env={**os.environ, **quiet, "STALL": str(STALL)},
            stdout=log,
            stderr=log,
        )
    try:
        while process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.2)
        assert process.poll() is None, (folder / "log").read_text()
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


def source_for(name, url, folder):
    """What a user would give to `connect`."""
    if name != "vercel":
        return url
    (folder / "request.curl").write_text(VERCEL_CURL.replace("URL", url))
    return folder / "request.curl"


if __name__ == "__main__":
    install()
