"""Failures that users can act on. Each message is one sentence that names the cause."""


class TellsignError(Exception):
    """Base of every error that Tellsign raises on purpose.

    `argument` is the parameter that would mend it, if there is one. The command line names its flag.
    """

    def __init__(self, message: str, *, argument: str | None = None) -> None:
        super().__init__(message)
        self.argument = argument


class InputError(TellsignError):
    """A file, option or model given by the user cannot be used (exit status 2)."""


class TargetError(TellsignError):
    """The app under test could not be asked (exit status 3)."""
