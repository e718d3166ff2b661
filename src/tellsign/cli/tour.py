"""What `tellsign demo` shows. Every reply is made as it runs. Needs the `local` extra."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tellsign.cli.console import progress_bars, terminal
from tellsign.clones.echoes.prompt import Prompt
from tellsign.clones.echoes.verification import verify_prompt
from tellsign.comparing import compare
from tellsign.local.chat_model import ChatModel
from tellsign.report.comparisons import comparison_report
from tellsign.report.content import Report
from tellsign.report.echoes import prompt_report
from tellsign.report.scans import scan_report
from tellsign.report.text import as_text
from tellsign.scanning import scan
from tellsign.targets import Exchange, Query
from tellsign.targets.hf import LocalTarget

_REPLY_TOKENS = 64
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


class _Endpoint:
    """A model that gives short replies at temperature 0, so that each needs to be made only once."""

    def __init__(self, model: ChatModel, system: str | None = None) -> None:
        self.name = model.name.rpartition("/")[2]
        self.replies: dict[str, Exchange] = {}
        self._target = LocalTarget(model, system)

    def ask(self, queries: Sequence[Query]) -> list[Exchange]:
        new = {query.text: query for query in queries if query.text not in self.replies}
        short = [replace(query, max_tokens=_REPLY_TOKENS, temperature=0.0) for query in new.values()]
        self.replies.update(zip(new, self._target.ask(short), strict=True))
        return [replace(self.replies[query.text], query=query) for query in queries]


class _Relay:
    def __init__(self, name: str, behind: _Endpoint) -> None:
        self.name, self.ask = name, behind.ask


def show_all() -> None:
    small, large = (ChatModel.load(f"HuggingFaceTB/SmolLM2-{size}-Instruct") for size in ("135M", "360M"))
    cheap, official = _Endpoint(small), _Endpoint(large)
    _show_compare(official, cheap)
    _show_scan(cheap)
    _show_verify(small)


def _show_compare(official: _Endpoint, cheap: _Endpoint) -> None:
    for step, behind in (("an honest relay", official), ("a relay that serves a smaller model", cheap)):
        _announce(f"Is it the model that I pay for? Comparing {step} with {official.name}")
        with progress_bars() as progress:
            result = compare(_Relay("the relay", behind), official, temperature=0, seed=0, progress=progress)
        _show(comparison_report(result))


def _show_scan(cheap: _Endpoint) -> None:
    """The log holds the replies that the smaller model has just given."""
    for step, logged in (
        ("says what it runs", "smollm2-135m"),
        ("claims to be Claude", "claude-sonnet-4.5"),
    ):
        _announce(f"Which models do my apps run? Scanning the log of an app that {step}")
        rows = (
            {"app": "helper", "model": logged, "prompt": question, "response": exchange.text}
            for question, exchange in cheap.replies.items()
        )
        with TemporaryDirectory() as folder:
            log, policy = Path(folder, "log.jsonl"), Path(folder, "policy.toml")
            log.write_text("\n".join(map(json.dumps, rows)), "utf-8")
            policy.write_text(f'allow = ["{"claude" if "claude" in logged else "smollm"}"]', "utf-8")
            _show(scan_report(scan([log], policy=policy)))


def _show_verify(model: ChatModel) -> None:
    for step, system in (("an innocent app", _OTHER_PROMPT), ("an app that copied it", _PROMPT)):
        _announce(f"Was my prompt copied? Checking {step}")
        with progress_bars() as progress:
            result = verify_prompt(Prompt(_PROMPT), _Endpoint(model, system), progress=progress)
        _show(prompt_report(result))


def _announce(step: str) -> None:
    terminal().print(f"\n{step}", style="bold underline")


def _show(report: Report) -> None:
    terminal().print(as_text(report))
