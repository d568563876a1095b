"""Use toolcrib's tools in other frameworks, use LangChain's tools, or stream an agent as AG-UI.

Each function needs its own extra, such as `toolcrib-bridges[langchain]`. A framework is imported
only when you use its function.
"""

import importlib
from typing import TYPE_CHECKING

from toolcrib import install_command

if TYPE_CHECKING:
    from toolcrib_bridges._from_langchain import from_langchain
    from toolcrib_bridges._to_ag_ui import to_ag_ui
    from toolcrib_bridges._to_langchain import to_langchain
    from toolcrib_bridges._to_openai_agents import to_openai_agents
    from toolcrib_bridges._to_pydantic_ai import to_pydantic_ai

__all__ = ["from_langchain", "to_ag_ui", "to_langchain", "to_openai_agents", "to_pydantic_ai"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        try:
            return getattr(importlib.import_module(f"{__name__}._{name}"), name)
        except ModuleNotFoundError as error:
            if error.name == "toolcrib_agent":
                missing, plugin = "the agent plugin", "agent"
            else:
                extra = name.partition("_")[2].replace("_", "-")  # to_pydantic_ai -> pydantic-ai
                missing, plugin = f"the extra {extra}", f"bridges[{extra}]"
            raise ModuleNotFoundError(
                f"{name} needs {missing}, as {error.name} is not installed. "
                f"To install it:\n\n    {install_command(plugin)}",
                name=error.name,
            ) from None
