"""How another plugin adds a back end: the hook to implement, and the class to extend."""

import abc
from collections.abc import Callable, Iterable, Mapping

from toolcrib import hookspec
from toolcrib_websearch._backend import Backend, SearchResult
from toolcrib_websearch._settings import Settings


class SearchBackend(abc.ABC):
    """A search service that another plugin adds to `web_search`.

    `web_search` asks for permission, applies its timeout, masks secrets, drops repeated URLs and
    puts each field of a result on one line. A back end only has to fetch the results.

    Attributes:
        name: What messages to the model call the service, such as "Acme Search".
        url: Where its requests go. A call needs `read` on this URL's origin.
        description: The start of the tool's description, which says what is searched.
    """

    name: str
    url: str
    description: str = Backend.description

    @abc.abstractmethod
    async def search(self, query: str, max_results: int, language: str) -> Iterable[SearchResult]:
        """Return the results, the best first.

        Args:
            query: The words to search for, on one line.
            max_results: How many results are wanted. Any more are dropped.
            language: A code in lower case, such as `en` or `pt-br`.

        Raises:
            ToolError: The search failed. The model reads the message, so say what to try next.
        """


BackendFactory = Callable[[Settings], SearchBackend]


class Hooks:
    """The hooks that websearch adds."""

    @hookspec
    def toolcrib_websearch_backends(self) -> Mapping[str, BackendFactory] | None:
        """Return a factory for each name that the setting `backend` may have.

        Only the chosen factory is called. It receives the `Settings` of websearch, with their `url`
        and `api_key`, and may raise `NeedsSettingsError`.
        """
