"""A small chat page on loopback, which shows reasoning, renders markdown and stores its conversation."""

from tests.targets.loopback import Reply, sse

CHAT = """<!doctype html><meta charset="utf-8"><div id="log"></div>
<div><textarea placeholder="Ask anything"></textarea><button id="go">➤</button></div><script>
const box = document.querySelector("textarea"), log = document.querySelector("#log");
const add = (kind, text) => {
  const bubble = log.appendChild(document.createElement("div"));
  bubble.className = `message ${kind}`;
  bubble.textContent = text;
  return bubble;
};
async function ask() {
  const say = box.value, earlier = +(localStorage.turns ?? 0) + +(sessionStorage.turns ?? 0);
  box.value = "";
  localStorage.turns = sessionStorage.turns = earlier + 1;
  add("user", say);
  const response = await fetch("/ask", {method: "POST", body: JSON.stringify({say, earlier})});
  const events = [...(await response.text()).matchAll(/^data: (.*)/gm)].map((found) => JSON.parse(found[1]));
  const pieces = events.filter((event) => event.type === "text").map((event) => event.piece);
  if (pieces.join("").trim()) add("aside", events[0].piece);
  if (response.ok) add("bot", pieces.join("").replaceAll(/[*#]/g, ""));
}
box.onkeydown = (event) => event.key === "Enter" && (event.preventDefault(), ask());
</script>"""


def html(text, status=200, **headers):
    return Reply(text, status, {"content-type": "text/html; charset=utf-8", **headers})


def events(text):
    """Reasoning, the text in pieces, and an end with the counts."""
    return [
        {"type": "reasoning", "piece": "Let me think about this at some length, " * 9},
        *({"type": "text", "piece": text[i : i + 5]} for i in range(0, len(text), 5)),
        {"type": "done", "model": "fern-1", "usage": {"input_tokens": 30, "output_tokens": 7}},
    ]


def chat_page(answer, page=CHAT):
    """For `serve`. `answer` has the request, and gives a text or a failure."""

    def respond(seen):
        if seen.path != "/ask":
            return html(page)
        reply = answer(seen)
        return sse(*events(reply)) if isinstance(reply, str) else reply

    return respond
