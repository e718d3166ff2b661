"""Bounds on what one run may do to an app, and on what an app may do to the run."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from tellsign.targets.exchange import DEFAULT_LIMITS


class Limits(BaseModel):
    """Each has a default. In `open_target`, those that are given win over an app.toml's."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    concurrency: Annotated[int, Field(ge=1, le=64)] = DEFAULT_LIMITS["concurrency"]
    rate: Annotated[float, Field(ge=0.001)] = DEFAULT_LIMITS["rate"]
    """Requests a second."""
    retries: Annotated[int, Field(ge=0, le=10)] = DEFAULT_LIMITS["retries"]
    timeout: Annotated[float, Field(gt=0, le=86_400)] = DEFAULT_LIMITS["timeout"]
    """Seconds for one request, from connecting to the last byte."""
    max_wait: Annotated[float, Field(ge=0, le=86_400)] = DEFAULT_LIMITS["max_wait"]
    """Seconds that the app may ask us to wait, over the whole run."""
    max_bytes: Annotated[int, Field(ge=1)] = 16 << 20
    """The size of one response, decompressed. A stream takes some hundred bytes a token."""
