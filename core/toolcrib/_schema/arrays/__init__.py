"""Reading the data frames, arrays and scalars of NumPy, pandas, polars and Arrow.

None of these libraries is imported. A value of one proves that it is loaded, so each module here
finds its library in `sys.modules`. Each has a function `simplify`, which converts the outermost
level of a value, or returns NotImplemented. Rows and items come as a `LazyList`, so that only
those that are shown are ever converted.
"""

import functools
import importlib
from collections.abc import Callable
from typing import Any

_MODULES = {
    "numpy": "from_numpy",
    "pandas": "from_pandas",
    "polars": "from_polars",
    "pyarrow": "from_arrow",
}


@functools.lru_cache(maxsize=512)
def simplifier_for(cls: type) -> Callable[[Any], Any] | None:
    """Return the `simplify` function of the library that defines a class or one of its bases."""
    for base in cls.__mro__:
        if name := _MODULES.get(str(base.__module__).partition(".")[0]):
            # Imported at first use, because most programs never return such a value.
            simplify: Callable[[Any], Any] = importlib.import_module(f"{__name__}.{name}").simplify
            return simplify
    return None


def is_lazy_frame(cls: type) -> bool:
    """Return whether this is polars' LazyFrame, a query that could take any time to run."""
    return cls.__name__ == "LazyFrame" and simplifier_for(cls) is not None
