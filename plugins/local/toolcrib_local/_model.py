"""Loading a GGUF file into an embedded llama.cpp server, and sending it requests."""

import asyncio
import os
import secrets
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from toolcrib_agent import Message, ModelError, ModelRequest, OpenAIChat
from toolcrib_local._sources import format_size, print_status, source_for

_BATCH_TOKENS = 64  # A batch cannot be interrupted, so small batches let Ctrl-C work quickly.
_LOG_ERRORS_ONLY = 1  # llama.cpp's log level


class _TextOnlyChat(OpenAIChat):
    """The client of the embedded server, which is loaded without a vision encoder."""

    provider = "local"
    _FILE_LIMITS: ClassVar[Mapping[str, float]] = {}

    @classmethod
    def check_prompt(cls, request: ModelRequest) -> None:
        """Raise `ModelError` if the latest user message has a file that cannot be sent."""
        prompts = [message for message in request.messages if message.role == "user"]
        if prompts:
            cls._parts_of(prompts[-1], is_latest=True)


class LocalModel:
    """A model that runs inside this process with llama.cpp. It reads only text.

    The model is downloaded, if necessary, and loaded when it is first asked for a reply. It stays
    loaded for as long as this object exists.

    ```python
    agent = Agent(LocalModel("my-model.gguf", context_size=4096))
    agent = Agent("local:my-model.gguf", model_options={"context_size": 4096})  # the same
    ```

    Args:
        name: The path of a GGUF file, or `OWNER/REPO/FILE.gguf` for a file on the Hugging Face
            Hub. By default, a preset is used, which is a download of up to 3.4 GB.
        context_size: The number of tokens that the prompt, the tools and the reply can use
            together.
        threads: The number of CPU threads. By default it depends on the number of cores that the
            process may use, and is at most 8.
        parameters: Extra fields to send with each request. Unless you set them here,
            `temperature` is 0 and `max_tokens` is 2,048.

    Attributes:
        provider: Always `"local"`.
        name: The file's name without its folder, or an empty string for a preset.

    Raises:
        ToolcribError: `name` is neither a GGUF file nor of the form `OWNER/REPO/FILE.gguf`.
    """

    provider = "local"

    def __init__(
        self,
        name: str = "",
        *,
        context_size: int = 8192,
        threads: int | None = None,
        parameters: Mapping[str, Any] | None = None,
    ) -> None:
        self.name = Path(name).name
        self._fetch = source_for(name)
        self._context_size = context_size
        self._threads = threads
        self._parameters = {"temperature": 0, "max_tokens": 2048, **(parameters or {})}
        self._lock = threading.Lock()
        self._client: OpenAIChat | None = None

    async def reply(self, request: ModelRequest) -> Message:
        """Return the assistant's next message.

        Raises:
            ContextOverflowError: The request does not fit in `context_size`.
            ModelError: The model cannot be loaded, or the prompt has a file that is not text.
        """
        client = self._client
        if client is None:
            _TextOnlyChat.check_prompt(request)  # before a download that may take minutes
            client = await asyncio.to_thread(self._start)
        return await client.reply(request)

    def _start(self) -> OpenAIChat:
        """Fetch and load the model, unless another thread already has, and return its client."""
        with self._lock:
            if self._client is None:
                self._client = self._load(self._fetch())
            return self._client

    def _load(self, file: Path) -> OpenAIChat:
        import xllamacpp

        print_status(f"Loading {file.name} ({format_size(file.stat().st_size)}).")
        # The server listens on a loopback port. The key keeps other programs and web pages out.
        key = secrets.token_urlsafe()
        params = xllamacpp.CommonParams()
        params.model.path = str(file)
        params.n_ctx = self._context_size
        params.n_batch = params.n_ubatch = _BATCH_TOKENS
        params.hostnames = ["127.0.0.1"]
        params.api_keys = [key]
        params.offline = True
        params.ui = False
        params.warmup = False
        params.enable_reasoning = 0  # Thinking takes minutes on a CPU.
        params.verbosity = _LOG_ERRORS_ONLY
        threads = self._threads or _default_thread_count()
        params.cpuparams.n_threads = threads
        params.cpuparams_batch.n_threads = threads
        try:
            self._server = xllamacpp.Server(params)
        except RuntimeError as error:
            raise ModelError(f"llama.cpp cannot load {file}: {error}") from None
        # Use HTTP instead of calling the library, so that cancelling a turn stops the generation.
        return _TextOnlyChat(
            file.stem,
            base_url=f"{self._server.listening_address}/v1",
            api_key=key,
            timeout=None,
            max_retries=0,
            parameters=self._parameters,
        )


def _default_thread_count() -> int:
    """Return the number of CPUs on a small machine, and otherwise half of it, from 4 to 8.

    Two threads on one physical core slow each other down. More than eight mostly wait for memory.
    """
    cpus = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):  # The process may be limited to some of them.
        cpus = len(os.sched_getaffinity(0))
    return cpus if cpus <= 4 else min(8, max(4, cpus // 2))
