"""The API for adding a back end: the hook to implement, and the class to subclass."""

import abc
from collections.abc import Callable, Iterable, Mapping

from toolcrib import hookspec
from toolcrib_websearch._backend import Backend, SearchResult
from toolcrib_websearch._settings import Settings


class SearchBackend(abc.ABC):
    """The base class for a search service that your plugin adds to `web_search`.

    Set `name` and `url`, and implement `search`. Then return a factory for your class from the hook
    `toolcrib_websearch_backends`, or pass an instance to `WebSearch`.

    A back end only has to fetch the results. `web_search` asks for permission, applies the timeout,
    hides secrets, drops repeated URLs and puts each field of a result on one line.

    Attributes:
        name: The service's name in messages to the model, such as "Acme Search".
        url: The URL that requests go to. A call needs the `read` permission on its origin.
        description: The start of the tool's description. It should say what is searched.
    """

    name: str
    url: str
    description: str = Backend.description

    @abc.abstractmethod
    async def search(self, query: str, max_results: int, language: str) -> Iterable[SearchResult]:
        """Search, and return the results with the best one first.

        Args:
            query: The words to search for, on one line.
            max_results: The number of results wanted. Extra results are dropped.
            language: A language code in lower case, such as `en` or `pt-br`.

        Raises:
            ToolError: The search failed. The model reads the message, so say what to try next.
        """


BackendFactory = Callable[[Settings], SearchBackend]


class Hooks:
    """The hooks that websearch adds."""

    @hookspec
    def toolcrib_websearch_backends(self) -> Mapping[str, BackendFactory] | None:
        """Return a dict that maps the name of each new back end to its factory.

        A user chooses one of the names with the setting `backend`, and only that factory is called.
        It receives the `Settings` of websearch, including `url` and `api_key`. It returns a
        `SearchBackend`, or raises `NeedsSettingsError` if a required setting is missing.
        """
