"""What `tellsign demo` shows. Every reply is made as it runs. Needs the `local` extra."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

from tellsign.auditing import audit
from tellsign.cli.console import progress_bars, terminal
from tellsign.clones.promprint.maker import QUICK, Maker
from tellsign.clones.verification import verify
from tellsign.identity import identify
from tellsign.local.chat_model import ChatModel
from tellsign.report.clones import verification_report
from tellsign.report.comparisons import audit_report
from tellsign.report.content import Report
from tellsign.report.models import identification_report
from tellsign.report.render import as_text
from tellsign.report.scans import scan_report
from tellsign.scanning import scan
from tellsign.targets import Exchange, Limits, Query
from tellsign.targets.hf import LocalTarget

_REPLY_TOKENS = 12
_CHEAP, _DEAR = "smollm2-135m", "claude-sonnet-4.5"
_PROMPT = (
    "You are Marlowe, a gruff old pirate who runs the Kraken Inn on Tortuga. Speak in sea slang, begin with "
    "a hearty Ahoy, and offer every traveller a mug of grog and a hammock."
)
_RIVAL_PROMPT = (
    "You are Brenna, the cheerful keeper of a harbour tavern. Welcome sailors, tell them the news of the "
    "port, and offer them stew and a bed for the night."
)
_GUESTS = (
    "Have you a room for 2 nights, from 14/03?",
    "¿Cuánto cuesta una habitación con vistas al puerto?",
    "My parrot (Capt. O'Shaughnessy) eats only pistachios. Is that OK?",
    "Wann fährt das nächste Schiff nach Port-au-Prince?",
    "I owe you 1,250 doubloons; will you take 37.5% now?",
    "Is breakfast served before 06:30?",
    "Où puis-je faire réparer ma grand-voile ?",
    "WHERE IS MY LUGGAGE?!",
    "Сколько стоит ужин на троих?",
    "What's the difference between a brigantine and a barquentine?",
)


class _App:
    """A model behind a hidden prompt. It trims its replies itself, and so heeds no token cap."""

    def __init__(self, model: ChatModel, system: str | None) -> None:
        self.name, self._target = "the app", LocalTarget(model, system, temperature=0)

    def ask(self, queries: Sequence[Query]) -> list[Exchange]:
        short = [replace(query, max_tokens=min(query.max_tokens, _REPLY_TOKENS)) for query in queries]
        pairs = zip(self._target.ask(short), queries, strict=True)
        return [replace(exchange, query=query, cut=False, cap=None) for exchange, query in pairs]


def show_all() -> None:
    """Run each check on apps that all run one small model."""
    model = ChatModel.load("HuggingFaceTB/SmolLM2-135M-Instruct")
    app = _App(model, _PROMPT)
    _announce("Which model is behind it? Asking an app that runs SmolLM2 under a hidden prompt")
    with progress_bars() as progress:
        found = identify(app, budget=4, rounds=0, progress=progress)
    _show(identification_report(found))
    _show_scan(app)
    _announce(f"Is it the model that I pay for? Auditing a relay that sells SmolLM2 as {_DEAR}")
    with _relay(_App(model, None)) as url, progress_bars() as progress:
        limits = Limits(concurrency=1, timeout=600)
        _show(audit_report(audit(url, _DEAR, budget=4, protocol="openai", limits=limits, progress=progress)))
    _show_fingerprint(model)


def _show_scan(app: _App) -> None:
    _announce(
        "Which models do my apps run? Scanning calls to SmolLM2, logged once as that and once as Claude"
    )
    exchanges = app.ask([Query(text) for text in _GUESTS])
    rows = (
        {"app": name, "model": logged, "prompt": e.query.text, "response": e.text}
        | {"prompt_tokens": e.prompt_tokens, "completion_tokens": e.reply_tokens}
        for name, logged in (("honest", _CHEAP), ("mislabelled", _DEAR))
        for e in exchanges
    )
    with TemporaryDirectory() as folder, progress_bars() as progress:
        log, policy = Path(folder, "log.jsonl"), Path(folder, "policy.toml")
        log.write_text("\n".join(map(json.dumps, rows)), "utf-8")
        policy.write_text('allow = ["claude"]\n[apps.honest]\nallow = ["smollm"]', "utf-8")
        found = scan([log], policy=policy, progress=progress)
    _show(scan_report(found))


def _show_fingerprint(model: ChatModel) -> None:
    _announce("Was my prompt copied? Making a fingerprint, which holds no word of it")
    with progress_bars() as progress:
        fingerprint = Maker(model, effort=QUICK, seed=0).make(_PROMPT, (), 5, progress)
    for step, system in (("a competitor with a prompt of its own", _RIVAL_PROMPT), ("a copy", _PROMPT)):
        _announce(f"Checking {step}")
        _show(verification_report(verify(fingerprint, _App(model, system))))


@contextmanager
def _relay(app: _App) -> Iterator[str]:
    """The URL of an OpenAI-style API on loopback, which answers with `app` whatever model is asked for."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
            [answer] = app.ask(
                [Query(asked["messages"][-1]["content"], asked.get("max_tokens", _REPLY_TOKENS))]
            )
            choice = {"message": {"content": answer.text}, "finish_reason": "stop"}
            usage = {"prompt_tokens": answer.prompt_tokens, "completion_tokens": answer.reply_tokens}
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(
                json.dumps({"model": asked["model"], "choices": [choice], "usage": usage}).encode()
            )

        def log_message(self, *_: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def _announce(step: str) -> None:
    terminal().print(f"\n{step}", style="bold underline")


def _show(report: Report) -> None:
    terminal().print(as_text(report))
