"""What a failed request means: try again after a pause, or stop and tell the user the fix."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from orchestrator.errors import TrainError

_SECONDARY_LIMIT_PAUSE_S = 60


class ForgeError(TrainError):
    """`status` is the HTTP status, where there was one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class TransientError(ForgeError):
    """The same request may work later. `pause` is how long the forge asked us to stay away, if it did."""

    def __init__(self, message: str, status: int | None = None, pause: float | None = None) -> None:
        super().__init__(message, status)
        self.pause = pause


@contextmanager
def reaching(url: httpx.URL, fix: str) -> Iterator[None]:
    try:
        yield
    except httpx.RequestError as error:
        # A protocol error quotes the bytes received, which may echo the token.
        cause = error if isinstance(error, httpx.NetworkError) else type(error).__name__
        raise TransientError(f"No answer from {url.netloc.decode()} ({cause}). {fix}") from None


def requested_pause(response: httpx.Response) -> float | None:
    retry_after, reset = response.headers.get("retry-after", ""), response.headers.get("x-ratelimit-reset", "")
    if retry_after.isdecimal():
        return float(retry_after)
    if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(float(reset) - time.time(), 0) + 1
    if response.status_code == 429 or "rate limit" in response.text.lower():
        return _SECONDARY_LIMIT_PAUSE_S
    return None


def stated_reason(response: httpx.Response) -> str:
    """The forge's own words. A proxy's HTML page has none worth repeating."""
    try:
        reply = response.json()
        details = [
            error if isinstance(error, str) else error.get("message") or f"{error['field']} {error['code']}"
            for error in reply.get("errors") or []
        ]
        return "; ".join([reply["message"] or response.reason_phrase, *details])
    except (ValueError, LookupError, TypeError, AttributeError):
        return response.reason_phrase
