"""A service's reply, and the refusals that mean the same for every service."""

import contextlib
import email.utils
import json
import math
import time
from collections.abc import Mapping
from typing import Any

import attrs

from toolcrib_websearch._errors import RetryableError, SearchError


@attrs.frozen
class Reply:
    """An HTTP response.

    Attributes:
        headers: The names are in lower case.
        body: The decoded JSON, or None if `text` is not JSON.
    """

    status: int
    headers: Mapping[str, str]
    text: str
    body: Any

    def find(self, *keys: str) -> Any:
        """Return the value at that path in the body, or None."""
        value = self.body
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    @property
    def redirect(self) -> str | None:
        """The redirect's target, if any. The query is left out, because it may contain a token."""
        if 300 <= self.status < 400 and "location" in self.headers:
            return self.headers["location"].partition("?")[0]
        return None

    @property
    def retry_after(self) -> float | None:
        """The seconds to wait according to Retry-After, which may be a number or a date."""
        value = self.headers.get("retry-after", "")
        with contextlib.suppress(ValueError, OverflowError):
            return max(0, email.utils.parsedate_to_datetime(value).timestamp() - time.time())
        return parse_seconds(value)

    @property
    def summary(self) -> str:
        """The status and the service's explanation, on one line. An HTML body is left out."""
        if error := self._error:
            explanation = json.dumps(error, ensure_ascii=False)
        elif self.status == 200 or self.body == {} or self.text.lstrip().startswith("<"):
            explanation = ""
        else:
            explanation = self.text
        explanation = " ".join(explanation.split())
        return f"HTTP {self.status}: {explanation}" if explanation else f"HTTP {self.status}"

    @property
    def _error(self) -> Any:
        return self.find("error") or self.find("detail")

    def successful_body(self) -> dict[str, Any]:
        """Return the body of a successful reply.

        Raises:
            SearchError: The reply is a refusal, or is not a JSON object.
        """
        if self.status == 200 and isinstance(self.body, dict) and not self._error:
            return self.body
        if self.status == 429:
            raise RetryableError(self.retry_after)
        if self.status == 503 and self.retry_after is not None:
            problem = "is overloaded, or has rate limited this client (HTTP 503)"
            raise RetryableError(self.retry_after, problem=problem)
        if self.status == 202:  # how DuckDuckGo and gateways to it serve a challenge page
            raise RetryableError(problem="is rate limited, or asks for a CAPTCHA (HTTP 202)")
        raise SearchError(self._describe_failure())

    def _describe_failure(self) -> str:
        summary = self.summary
        if self.redirect:
            return (
                f"redirects to {self.redirect} (HTTP {self.status}), and redirects are not "
                "followed. Tell the user to check the setting url."
            )
        if self.status in (401, 403):
            return f"denied access ({summary}). Tell the user to check its credentials."
        if self.status in (404, 405):
            return f"has no search API there ({summary}). Tell the user to check the setting url."
        if self.status == 407:
            return (
                f"cannot be reached: the proxy wants a password ({summary}). "
                "Tell the user to check HTTP_PROXY."
            )
        if self.status >= 500:
            return f"has a fault or an outage ({summary}). Try again later."
        if self._error or self.status in (400, 414, 422):
            return f"refused the query ({summary}). Try another query or language."
        return f"answered with no search results ({summary}). Tell the user to check its settings."


def parse_seconds(value: Any) -> float | None:
    """Return a header's or a field's value as a duration, or None if it is not one."""
    try:
        seconds = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return max(0, seconds) if math.isfinite(seconds) else None
