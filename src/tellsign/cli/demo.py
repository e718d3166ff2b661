"""`tellsign demo`"""


def command() -> None:
    """Try identify, scan, audit and a fingerprint on a small local model, with honest and dishonest apps."""
    from tellsign.base import extras

    extras.require("local", "The demo")
    from tellsign.cli.tour import show_all

    show_all()
