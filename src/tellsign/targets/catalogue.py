"""The models that an API says it offers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from uuid import uuid4

import httpx2

from tellsign.errors import TargetError
from tellsign.targets import transport
from tellsign.targets.app import HttpApp
from tellsign.targets.app_file import plain_url
from tellsign.targets.failure import Failure, Health, Kind
from tellsign.targets.pacing import Pacer
from tellsign.targets.protocols import wire_for
from tellsign.targets.redaction import Redactor

_MOST_PAGES = 20


def offered_models(app: HttpApp, key: str | None, secrets: Sequence[str]) -> tuple[str, ...]:
    """Each name once. One that holds a secret or a control character is left out, being unfit to show."""
    clause = Redactor(tuple(secrets)).clause
    try:
        return tuple(name for name in dict.fromkeys(_names(app, key)) if clause(name) == name)
    except Failure as failure:
        why = ": ".join(filter(None, (clause(failure.cause), clause(failure.quote))))
        raise TargetError(f"Cannot list the models of {clause(plain_url(app.url))}: {why}.") from None


def _names(app: HttpApp, key: str | None) -> Iterator[str]:
    wire, pacer = wire_for(app, key), Pacer(app.limits, Health())
    request = wire.catalogue(None)
    if request is None:
        raise Failure(Kind.MISFIT, "this kind of app has no list of models")
    with transport.connect(app.tls(), app.limits) as send:
        for _ in range(_MOST_PAGES):
            request = replace(request, headers=app.own_headers({"uuid": uuid4()}, request.headers))
            page = pacer.retrying(partial(pacer.paced(send), request, httpx2.Cookies()))
            yield from wire.model_names(page)
            if (request := wire.catalogue(page)) is None:
                return
    raise Failure(Kind.MISFIT, f"the list did not end within {_MOST_PAGES} pages")
