"""The options of every command that asks an app, declared once."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tellsign.base.errors import InputError
from tellsign.base.files import read_text, tidy_prompt
from tellsign.targets.exchange import DEFAULT_LIMITS, ProtocolName

if TYPE_CHECKING:
    from tellsign.targets import Limits

TARGET_HELP = (
    "An API's URL, an app.toml, hf:MODEL, or a transcript to judge again. "
    "For a chat page: export:SHEET.csv, then the filled sheet."
)


def _option(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Target")


def _limit(name: str, text: str) -> Any:
    default = str(DEFAULT_LIMITS[name])
    return typer.Option(help=text, metavar="N", show_default=default, rich_help_panel="Limits")


@dataclass(frozen=True)
class TargetOptions:
    """The flags that describe a target and its limits, as the user gave them."""

    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", help="The model to ask the API for.", metavar="NAME", rich_help_panel="Target"
        ),
    ] = None
    system: Annotated[Path | None, _option("A system prompt for an API or an hf: model.", "FILE")] = None
    temperature: Annotated[float | None, _option("Sampling of an API or an hf: model.", "T")] = None
    protocol: Annotated[ProtocolName | None, _option("The API's kind, if its URL does not show it.")] = None
    key_env: Annotated[str | None, _option("The environment variable that holds the key.", "VARIABLE")] = None
    transcript: Annotated[Path | None, _option("Record every exchange, and resume from it.", "FILE")] = None
    concurrency: Annotated[int | None, _limit("concurrency", "Requests at once.")] = None
    rate: Annotated[float | None, _limit("rate", "Requests a second.")] = None
    retries: Annotated[int | None, _limit("retries", "Retries of a request after a passing fault.")] = None
    timeout: Annotated[float | None, _limit("timeout", "Seconds for one whole request.")] = None
    max_wait: Annotated[float | None, _limit("max_wait", "Seconds of Retry-After in the whole run.")] = None

    @property
    def model(self) -> str | None:
        """Only `audit` takes several."""
        if len(set(self.models or ())) > 1:
            raise InputError("--model was given twice; a side with a model of its own names it as URL#MODEL.")
        return self.models[0] if self.models else None

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments of `open_target`."""
        return {
            "model": self.model,
            "system": None if self.system is None else tidy_prompt(read_text(self.system)),
            "temperature": self.temperature,
            "protocol": self.protocol,
            "key_env": self.key_env,
            "transcript": self.transcript,
            "limits": self._limits(),
        }

    def _limits(self) -> "Limits":
        from pydantic import ValidationError

        from tellsign.targets import Limits

        try:
            return Limits(
                **{k: v for k, v in vars(self).items() if k in Limits.model_fields and v is not None}
            )
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"--{str(first['loc'][0]).replace('_', '-')}: {first['msg']}.") from None


_Command = Callable[..., None]
_FOLDER = Annotated[Path | None, _option("Record every exchange in this folder, and resume from it.", "DIR")]
_MODELS = Annotated[
    list[str] | None,
    typer.Option(
        "--model", help="A model to check. May be repeated.", metavar="NAME", rich_help_panel="Target"
    ),
]
MANY_TARGETS = {"transcript": _FOLDER}
"""For `with_target_options`, where a command asks several apps."""
MANY_MODELS = {"transcript": _FOLDER, "models": _MODELS, "system": None, "temperature": None}
"""The same for an audit, which sends no system prompt and sets its own temperature."""


def with_target_options(**changed: Any) -> Callable[[_Command], _Command]:
    """Show typer the fields of TargetOptions in place of the command's parameter `target_options`.

    `changed` gives a field another annotation, or with None leaves it out.
    """
    usual = inspect.signature(TargetOptions).parameters.values()
    added = [p.replace(kind=p.KEYWORD_ONLY, annotation=changed.get(p.name, p.annotation)) for p in usual]
    added = [parameter for parameter in added if parameter.annotation is not None]

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def run(**given: Any) -> None:
            options = TargetOptions(**{parameter.name: given.pop(parameter.name) for parameter in added})
            command(**given, target_options=options)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "target_options"]
        run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *added]}
        return run

    return decorate
