"""`tellsign demo`"""


def command() -> None:
    """Try compare, scan and verify on two small local models, each with an honest and a dishonest app."""
    from tellsign import extras

    extras.require("local", "The demo")
    from tellsign.cli.tour import show_all

    show_all()
