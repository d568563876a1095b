"""What an operator can choose."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import attrs
from annotated_types import Interval

RetryCount = Annotated[int, Interval(ge=0, le=10)]


@attrs.frozen(kw_only=True)
class Settings:
    """The table `[plugins.policy]`. With none of these set, only plugins' secrets are hidden."""

    audit: Annotated[Path | None, "The SQLite file in which every call is recorded"] = None
    redact: Annotated[Sequence[str], "Regular expressions, whose matches become ***"] = ()
    rate_limits: Annotated[
        Mapping[str, str], 'For each tool glob, what one caller may use, such as "10/minute"'
    ] = attrs.field(factory=dict)
    rate_limit_store: Annotated[str | None, "A Redis URL, to share the counts among replicas"] = (
        attrs.field(default=None, repr=False)
    )
    retries: Annotated[
        Mapping[str, RetryCount],
        "For each tool glob, how often to retry. Only for read-only or idempotent tools",
    ] = attrs.field(factory=dict)
