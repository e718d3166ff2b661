"""What `tellsign demo` shows. Every reply is made as it runs. Needs the `local` extra."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tellsign.cli.console import progress_bars, terminal
from tellsign.clones.prompts.prompt import Prompt
from tellsign.clones.verification import verify
from tellsign.identity import identify
from tellsign.local.chat_model import ChatModel
from tellsign.report.clones import verification_report
from tellsign.report.content import Report
from tellsign.report.models import identification_report
from tellsign.report.render import as_text
from tellsign.report.scans import scan_report
from tellsign.scanning import scan
from tellsign.targets import Exchange, Query
from tellsign.targets.hf import LocalTarget

_REPLY_TOKENS = 64
_DEAR = "claude-sonnet-4.5"
_PROMPT = (
    "You are Pip, the night porter of the Alpenrose Lodge. Greet late arrivals quietly, find their booking "
    "and explain that the boot room is behind the blue door and the sauna closes at half past ten. When "
    "guests ask about tomorrow, give the avalanche warning first and the lift times second. Offer warm milk "
    "with honey to anyone who cannot sleep, and never wake the manager for a lost key."
)
_OTHER_PROMPT = (
    "Act as a tutor for first-year chemistry. Walk students through balancing equations, check their "
    "units, and finish each explanation with one practice problem."
)


class _App:
    """A model behind a hidden prompt, which keeps its replies short."""

    def __init__(self, model: ChatModel, system: str) -> None:
        self.name, self._target = "the app", LocalTarget(model, system, temperature=0)

    def ask(self, queries: Sequence[Query]) -> list[Exchange]:
        short = [replace(query, max_tokens=min(query.max_tokens, _REPLY_TOKENS)) for query in queries]
        return [replace(e, query=query) for e, query in zip(self._target.ask(short), queries, strict=True)]


def show_all() -> None:
    model = ChatModel.load("HuggingFaceTB/SmolLM2-135M-Instruct")
    exchanges = _show_identify(_App(model, _PROMPT))
    _show_scan(exchanges)
    _show_verify(model)


def _show_identify(app: _App) -> Sequence[Exchange]:
    _announce("Which model is behind it? Asking an app that runs SmolLM2 under a hidden prompt")
    with progress_bars() as progress:
        first = identify(app, rounds=0, progress=progress)
    _show(identification_report(first))
    _announce(f"Is it the model that I pay for? Asking the same app, sold as {_DEAR}")
    with progress_bars() as progress:
        _show(identification_report(identify(app, expect=_DEAR, budget=4, rounds=0, progress=progress)))
    return first.exchanges


def _show_scan(exchanges: Sequence[Exchange]) -> None:
    """The log holds the calls that the app has just answered."""
    for step, logged in (("says what it runs", "smollm2-135m"), ("claims to be Claude", _DEAR)):
        _announce(f"Which models do my apps run? Scanning the log of an app that {step}")
        rows = (
            {"app": "porter", "model": logged, "prompt": e.query.text, "response": e.text}
            | {"prompt_tokens": e.prompt_tokens, "completion_tokens": e.reply_tokens}
            for e in exchanges
        )
        with TemporaryDirectory() as folder:
            log, policy = Path(folder, "log.jsonl"), Path(folder, "policy.toml")
            log.write_text("\n".join(map(json.dumps, rows)), "utf-8")
            policy.write_text(f'allow = ["{"claude" if logged == _DEAR else "smollm"}"]', "utf-8")
            _show(scan_report(scan([log], policy=policy)))


def _show_verify(model: ChatModel) -> None:
    for step, system in (("an innocent app", _OTHER_PROMPT), ("an app that copied it", _PROMPT)):
        _announce(f"Was my prompt copied? Checking {step}")
        with progress_bars() as progress:
            result = verify(Prompt(_PROMPT), _App(model, system), progress=progress)
        _show(verification_report(result))


def _announce(step: str) -> None:
    terminal().print(f"\n{step}", style="bold underline")


def _show(report: Report) -> None:
    terminal().print(as_text(report))
