"""Which failed requests are made again, and after how long."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from enum import Enum, auto
from typing import TypeVar

import tenacity

from resources.errors import SupplierUnavailableError, WaitRequiredError
from resources.http.pacing import LONGEST_WAIT_IN_RUN_SECONDS, Pacer

_BACKOFF = tenacity.wait_random_exponential(multiplier=1, min=0.1, max=30)
_Result = TypeVar("_Result")


class Retry(Enum):
    ANY_FAULT = auto()
    ONLY_THROTTLING = auto()
    """For a request that moves the server on. After any other fault it may have done so, and its page is lost."""
    NEVER = auto()

    def covers(self, error: BaseException) -> bool:
        if not isinstance(error, SupplierUnavailableError):
            return False
        if (error.retry_after_seconds or 0) >= LONGEST_WAIT_IN_RUN_SECONDS:
            return False
        return self is Retry.ANY_FAULT or (self is Retry.ONLY_THROTTLING and error.status == 429)


def call_with_retries(attempt: Callable[[], _Result], retry: Retry, max_attempts: int, pacer: Pacer) -> _Result:
    """A wait that the supplier still asks for at the end is raised as `WaitRequiredError`."""

    def wait(state: tenacity.RetryCallState) -> None:
        pacer.sleep(state.upcoming_sleep, f"A request will be retried. {_get_error(state)}")

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(retry.covers),
        stop=tenacity.stop_after_attempt(max_attempts),
        wait=lambda state: getattr(_get_error(state), "retry_after_seconds", None) or _BACKOFF(state),
        before_sleep=wait,
        sleep=lambda seconds: None,
        reraise=True,
    )
    try:
        return retrying(attempt)
    except SupplierUnavailableError as error:
        message, seconds, status = str(error), error.retry_after_seconds, error.status
    if seconds:
        raise WaitRequiredError(message, datetime.now(UTC) + timedelta(seconds=seconds))
    if (attempts := retrying.statistics["attempt_number"]) > 1:
        message += f" Gave up after {attempts} attempts (max_attempts)."
    raise SupplierUnavailableError(message, status=status)


def _get_error(state: tenacity.RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None
