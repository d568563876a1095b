"""Finding a model's file: at a local path, on the Hugging Face Hub, or among the presets."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import attrs

from toolcrib import ToolcribError
from toolcrib_agent import ModelError


def print_status(text: str) -> None:
    """Tell the user about a slow step, on stderr."""
    print(text, file=sys.stderr, flush=True)


def format_size(count: int) -> str:
    """Return a number of bytes in GB or MB."""
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


@attrs.frozen
class _HubModel:
    """A model on the Hub. The Hub's client ensures that a cached file is complete.

    Attributes:
        repository: `OWNER/REPO`.
        files: The files that the model needs. The first one has the weights.
    """

    repository: str
    files: tuple[str, ...]

    def is_on_disk(self) -> bool:
        """Return whether the model can be used without a download."""
        return all(self._cached_path(name) for name in self.files)

    def download_size(self) -> int:
        """Ask the Hub for the size of the weights, in bytes."""
        import huggingface_hub as hub

        return hub.get_hf_file_metadata(hub.hf_hub_url(self.repository, self.files[0])).size or 0

    def fetch(self) -> Path:
        """Return the path of the GGUF file, after downloading it if necessary."""
        return self._download_all()[self.files[0]]

    def _download_all(self) -> dict[str, Path]:
        return {name: self._cached_path(name) or self._download_file(name) for name in self.files}

    def _download_file(self, name: str) -> Path:
        import huggingface_hub as hub

        with _as_model_error(self.repository):
            file = Path(hub.hf_hub_download(self.repository, name))
        # The Hub's client neither resumes nor deletes the partial file of a killed download.
        blob = file.resolve()
        for leftover in blob.parent.glob(f"{blob.name}.*.incomplete"):
            with contextlib.suppress(OSError):
                leftover.unlink()
        return file

    def _cached_path(self, name: str) -> Path | None:
        import huggingface_hub as hub

        found = hub.try_to_load_from_cache(self.repository, name)
        return Path(found) if isinstance(found, str) else None


class _ConvertedModel(_HubModel):
    """A model that is published as safetensors, and is converted to GGUF on first use."""

    @property
    def _target(self) -> Path:
        from huggingface_hub import constants

        # "v1" is the version of the conversion, its chat template included.
        name = f"{self.repository.partition('/')[2]}-Q8_0.gguf"
        return Path(constants.HF_ASSETS_CACHE, "toolcrib-local", "v1", name)

    def is_on_disk(self) -> bool:
        return self._target.exists() or super().is_on_disk()

    def fetch(self) -> Path:
        if not self._target.exists():
            import filelock

            from toolcrib_local._convert import convert

            files = self._download_all()
            try:
                self._target.parent.mkdir(parents=True, exist_ok=True)
                with filelock.FileLock(f"{self._target}.lock"):
                    if not self._target.exists():  # Another process may have converted it.
                        print_status(f"Converting {self.repository} to {self._target}.")
                        convert(files, self._target)
            except (OSError, ValueError, LookupError) as error:
                raise ModelError(f"{self.repository} cannot be converted: {error}") from error
        return self._target


_PRESETS = (
    _HubModel("Qwen/Qwen3-4B-GGUF", ("Qwen3-4B-Q4_K_M.gguf",)),
    _ConvertedModel(
        "HuggingFaceTB/SmolLM2-1.7B-Instruct",
        ("model.safetensors", "config.json", "tokenizer.json"),
    ),
)


def source_for(name: str) -> Callable[[], Path]:
    """Check a model's name, and return a function that fetches its file and returns the path.

    Raises:
        ToolcribError: The name is neither empty, a GGUF file, nor `OWNER/REPO/FILE.gguf`.
    """
    if not name:
        return functools.partial(_first_available, *_PRESETS)
    file = Path(name).expanduser().absolute()
    if file.is_file():
        with file.open("rb") as stream:
            if stream.read(4) != b"GGUF":
                raise ToolcribError(f"{file} is not a GGUF file.")
        return lambda: file
    owner, _, rest = name.partition("/")
    repository, _, path = rest.partition("/")
    looks_like_path = not owner[:1].isalnum() or ":" in owner  # such as ./models or C:/models
    if not looks_like_path and repository and path.endswith(".gguf"):
        return functools.partial(_first_available, _HubModel(f"{owner}/{repository}", (path,)))
    raise ToolcribError(
        f"There is no file {name}. Write local, local:FILE.gguf or local:OWNER/REPO/FILE.gguf."
    )


def _first_available(*models: _HubModel) -> Path:
    """Return the file of the first model that is on disk, or else download the first available."""
    for model in models:
        with _as_model_error(model.repository):
            is_on_disk = model.is_on_disk()
        if is_on_disk:
            return model.fetch()
    failures = []
    for model in models:
        try:
            with _as_model_error(model.repository):
                size = model.download_size()
        except ModelError as error:
            failures.append(str(error))
            continue
        print_status(
            "\n".join([*failures, f"Downloading {model.repository} ({format_size(size)})."])
        )
        return model.fetch()
    raise ModelError(" ".join([*failures, "To use a file of your own, write local:FILE.gguf."]))


@contextlib.contextmanager
def _as_model_error(repository: str) -> Iterator[None]:
    """Turn any failure of the Hub's client into a `ModelError` of one line."""
    try:
        yield
    except Exception as error:  # The client also raises the exceptions of its HTTP library.
        status = getattr(getattr(error, "response", None), "status_code", None)
        first_line = str(error).partition("\n")[0]
        cause = f"HTTP {status}" if status else first_line or type(error).__name__
        raise ModelError(f"Cannot download {repository} ({cause}).") from error
