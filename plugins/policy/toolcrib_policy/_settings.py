"""The plugin's settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import attrs
from annotated_types import Interval

RetryCount = Annotated[int, Interval(ge=0, le=10)]


@attrs.frozen(kw_only=True)
class Settings:
    """The settings in `[plugins.policy]`. If none is set, the plugin only hides plugins' secrets.

    The globs in `rate_limits` and `retries` match a tool's name, including its prefix, or an alias.

    Attributes:
        audit: The SQLite file in which every call is recorded. A call that cannot be recorded does
            not run.
        redact: Regular expressions. Their matches are replaced by `***` in results, errors,
            progress reports and the audit log.
        rate_limits: Maps a glob to a rate, such as `"10/minute"` or `"2/second; 500/day"`. Each
            caller has its own count, which all the matching tools share.
        rate_limit_store: The URL of a Redis server through which processes share their counts.
            Without it, each process counts by itself.
        retries: Maps a glob to the most retries after a failure or a timeout, from 0 to 10. Only
            read-only or idempotent tools are retried.
    """

    audit: Annotated[Path | None, "The SQLite file in which every call is recorded"] = None
    redact: Annotated[Sequence[str], "Regular expressions, whose matches become ***"] = ()
    rate_limits: Annotated[
        Mapping[str, str], 'For each tool glob, the rate allowed per caller, such as "10/minute"'
    ] = attrs.field(factory=dict)
    rate_limit_store: Annotated[str | None, "A Redis URL, to share the counts among replicas"] = (
        attrs.field(default=None, repr=False)
    )
    retries: Annotated[
        Mapping[str, RetryCount],
        "For each tool glob, the number of retries. Only for read-only or idempotent tools",
    ] = attrs.field(factory=dict)
