"""Pages that hide their chat, keep their conversation, or let nobody in."""

import json
import threading
import time

import pytest

from tellsign import TargetError, connect, open_target
from tellsign.targets import Query
from tellsign.targets.page.browser import Browser, find_browser
from tellsign.targets.page.traffic import Traffic, source_of
from tests.connecting.captures import answer
from tests.targets.chat_page import CHAT, chat_page, html
from tests.targets.loopback import KEY, Reply

pytestmark = pytest.mark.usefixtures("browser")

SHOP = """<!doctype html><input placeholder="Search"><form action="/contact"><input type="email">
<textarea placeholder="Your message"></textarea></form><div id="dock"></div>
<button aria-label="Open chat" style="position: fixed; right: 0; bottom: 0"
onclick="dock.innerHTML = '<iframe width=500 height=400 src=WIDGET></iframe>'">?</button>"""
# Enter does nothing, and nothing is stored, which a browser may forbid in another site's frame.
BY_BUTTON = (
    CHAT.replace("box.onkeydown =", "go.onclick = ask;")
    .replace("<script>", "<script>{ const localStorage = {}, sessionStorage = {};")
    .replace("</script>", "}</script>")
)
POLLING = """<!doctype html><meta charset="utf-8"><div id="dock" hidden><div id="log"></div>
<div id="box" contenteditable style="height: 40px"></div></div>
<div id="acme" style="position: fixed; right: 9px; bottom: 9px; padding: 25px; cursor: pointer"></div>
<div style="position: fixed; inset: 0" onclick="fetch('/consent')">We use cookies.</div><script>
acme.addEventListener("click", () => (dock.hidden = false));
const add = (className, textContent) =>
  log.appendChild(Object.assign(document.createElement("div"), {className, textContent}));
box.onkeydown = async (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  const say = add("mine", box.innerText).textContent, bubble = add("theirs", "Ivy is looking into it…");
  box.innerText = "";
  await fetch(new Request("/ask", {method: "POST", body: JSON.stringify({say})}));
  const got = await (await fetch("/poll")).json();
  bubble.textContent = got.text.replaceAll(/[*#]/g, "");
  add("found", got.source);
};
</script>"""


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    """These pages are there at once, so the waits for slower ones are cut short."""
    monkeypatch.setattr("tellsign.connecting.pages._UNHURRIED", 0.8)
    monkeypatch.setattr("tellsign.connecting.pages._STILL", 0.3)
    monkeypatch.setattr("tellsign.targets.page.browser._TO_TAKE", 1)
    monkeypatch.setattr("tellsign.targets.page.channel._TO_GET_READY", 1)


def replying(seen):
    return answer(seen.json["say"], seen.json["earlier"]).split("\n\n*")[0] + seen.json["say"][::-1]


def expected(message):
    return answer(message).split("\n\n*")[0] + message[::-1]


def test_a_widget_behind_a_launcher_in_another_origins_frame(serve, tmp_path):
    widget = serve(chat_page(replying, BY_BUTTON))
    shop = serve(html(SHOP.replace("WIDGET", widget.url.replace("127.0.0.1", "localhost"))))
    connection = connect(shop.url, tmp_path / "app.toml")
    assert (connection.kind, connection.doubts, connection.notes) == ("page", (), ())
    assert (connection.reply, connection.reply_tokens) == (expected(connection.question), 7)
    assert not any("contact" in seen.path for seen in shop.seen)


def test_a_nameless_launcher_under_a_banner_and_a_reply_that_is_polled_for(serve, tmp_path, monkeypatch):
    monkeypatch.setattr("tellsign.targets.page.channel._STALL", 100)

    def respond(seen):
        if seen.path == "/ask":
            asked.append(seen.json["say"])
        if seen.path == "/poll":
            time.sleep(2.5 * (len(asked) == 1))  # Longer than `quiet`.
            return {"text": expected(asked[-1]), "source": f"Found under {asked[-1][::-2]}"}
        return html(POLLING)

    asked = []
    server = serve(respond)
    connection = connect(server.url, tmp_path / "app.toml")
    assert "not clear" in connection.doubts[0]
    reply, source = connection.candidates
    assert (reply.excerpt[:6], source.excerpt[:11]) == ("Answer", "Found under")
    assert all(line in connection.file.read_text().split("[page]\n")[-1] for line in reply.lines)
    assert open_target(connection.file).ask([Query("Hi")])[0].text == expected("Hi")
    assert "/consent" not in [seen.path for seen in server.seen]


def test_a_page_that_is_slow_to_draw_is_read_to_the_end():
    text = expected("Hi")
    traffic = Traffic()
    traffic.hear({"id": 1, "url": "/ask", "type": "application/x-ndjson"})
    for end in (20, 40, len(text)):
        traffic.hear({"id": 1, "text": json.dumps({"text": text[:end]}) + "\n"})
    assert source_of(text[:40], traffic.sources()).text == text


def test_a_browser_can_be_ended_from_its_own_thread(tmp_path, monkeypatch):
    (tmp_path / "unshared").symlink_to(find_browser())
    monkeypatch.setenv("TELLSIGN_BROWSER", str(tmp_path / "unshared"))

    async def end(_):
        browser.close()
        return threading.current_thread()

    browser = Browser(None)
    own = browser.visit(end)
    own.join(120)
    assert not own.is_alive()


def test_a_login_is_kept_apart_and_an_accounts_conversation_is_left(serve, tmp_path):
    turns, sessions = [], {KEY}
    anew = """<button onclick="fetch('/new'); log.replaceChildren()">New chat</button>"""

    def respond(seen):
        if seen.path == "/enter":
            return html("<script>setTimeout(close, 100)</script>", **{"set-cookie": f"sid={KEY}"})
        if seen.headers.get("cookie", "").removeprefix("sid=") not in sessions:
            # This stands in for the user, who logs in and closes the tab.
            enter = "<script>location.replace('/enter')</script>" if not seen.number else ""
            return html(f"<input type=password>{enter}")
        if seen.path == "/new":
            turns.clear()
            return Reply({})
        if seen.path == "/ask":
            turns.append(f"{expected(seen.json['say'])} {len(turns)} {KEY}")
        shown = "".join(
            f'<div class="message bot">{turn.replace("*", "").replace("#", "")}</div>' for turn in turns
        )
        return chat_page(lambda _: turns[-1], CHAT.replace('"log">', f'"log">{shown}') + anew)(seen)

    connection = connect(serve(respond).url, tmp_path / "app.toml", login=True)
    assert (connection.doubts, connection.reply) == ((), f"{expected(connection.question)} 0 [redacted]")
    assert (KEY in connection.file.read_text(), KEY in connection.secrets_file.read_text()) == (False, True)
    sessions.clear()
    [exchange] = open_target(connection.file).ask([Query("Hi")])
    assert exchange.fatal
    assert "app.secrets.json has expired" in exchange.cause


def test_neither_a_servers_html_nor_a_label_in_the_traffic_is_taken_for_the_reply(serve, tmp_path):
    def respond(seen):
        if seen.path != "/ask":
            return html(page)
        return {"time": f"09:0{seen.number}", "html": f"<p>You wrote <b>{seen.json['say'][::-1]}</b></p>"}

    show = (
        'const got = await response.json(); add("bot", "").innerHTML = got.html; return add("at", got.time);'
    )
    page = CHAT.replace("  const events =", f"{show} const events =")
    connection = connect(serve(respond).url, tmp_path / "app.toml")
    assert connection.reply == f"You wrote {connection.question[::-1]}"
    assert "without its markdown" in connection.notes[0]


@pytest.mark.parametrize("sent", [list, "|".join], ids=["a string each", "one string"])
def test_a_reply_in_several_messages_is_read_whole_with_a_doubt(serve, tmp_path, sent):
    parts = '[(await response.json()).text].flat().flatMap((text) => text.split("|"))'
    page = CHAT.replace("  const events =", f'return {parts}.map((part) => add("bot", part)); const events =')

    def bubbles(question):
        return [f"First {question[::-2]}", f"Then {question[-2::-2]}"]

    server = serve(lambda s: {"text": sent(bubbles(s.json["say"]))} if s.path == "/ask" else html(page))
    connection = connect(server.url, tmp_path / "app.toml")
    assert ["several messages" in doubt for doubt in connection.doubts] == [True]
    assert connection.reply == "\n\n".join(bubbles(connection.question))


@pytest.mark.parametrize(
    "page",
    [
        html("<h1>Just a moment</h1>", 403),
        html('<iframe src="/turnstile/check"></iframe>'),
        html('<form>CAPTCHA: what is 3 + 4?<textarea name="question"></textarea></form>'),
    ],
    ids=["block", "frame", "question"],
)
def test_it_stops_at_a_block(serve, tmp_path, page):
    server = serve(lambda seen: page if seen.path == "/" else html(""))
    with pytest.raises(TargetError, match="CAPTCHA or a block"):
        connect(server.url, tmp_path / "app.toml")
    assert [seen.path for seen in server.seen].count("/") == 1
    assert list(tmp_path.iterdir()) == []
