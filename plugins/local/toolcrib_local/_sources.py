"""Where a model's file comes from: a path, a repository on the hub, or a preset."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import attrs

from toolcrib import ToolcribError
from toolcrib_agent import ModelError


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def size_of(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


@attrs.frozen
class _HubModel:
    """Files of a repository, the weights first. The hub's client makes each appear whole or not."""

    repository: str
    files: tuple[str, ...]

    def is_on_disk(self) -> bool:
        return all(self._cached(name) for name in self.files)

    def download_size(self) -> int:
        import huggingface_hub as hub

        return hub.get_hf_file_metadata(hub.hf_hub_url(self.repository, self.files[0])).size or 0

    def fetch(self) -> Path:
        return self._download()[self.files[0]]

    def _download(self) -> dict[str, Path]:
        return {name: self._cached(name) or self._download_file(name) for name in self.files}

    def _download_file(self, name: str) -> Path:
        import huggingface_hub as hub

        with _hub_errors(self.repository):
            file = Path(hub.hf_hub_download(self.repository, name))
        # The hub's client neither resumes nor removes what a killed download has left.
        blob = file.resolve()
        for leftover in blob.parent.glob(f"{blob.name}.*.incomplete"):
            with contextlib.suppress(OSError):
                leftover.unlink()
        return file

    def _cached(self, name: str) -> Path | None:
        import huggingface_hub as hub

        found = hub.try_to_load_from_cache(self.repository, name)
        return Path(found) if isinstance(found, str) else None


class _ConvertedModel(_HubModel):
    """One that is published as safetensors, and converted once."""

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

            files = self._download()
            try:
                self._target.parent.mkdir(parents=True, exist_ok=True)
                with filelock.FileLock(f"{self._target}.lock"):
                    if not self._target.exists():  # another process may have been at it
                        say(f"Converting {self.repository} to {self._target}, once.")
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
    """A function that gives the model's file, fetching it if need be. A bad name raises now."""
    if not name:
        return functools.partial(_first_available, *_PRESETS)
    if (file := Path(name).expanduser().absolute()).is_file():
        with file.open("rb") as stream:
            if stream.read(4) != b"GGUF":
                raise ToolcribError(f"{file} is not a GGUF file.")
        return lambda: file
    owner, repository, path = [*name.split("/", 2), "", ""][:3]
    if owner[:1].isalnum() and ":" not in owner and repository and path.endswith(".gguf"):
        return functools.partial(_first_available, _HubModel(f"{owner}/{repository}", (path,)))
    raise ToolcribError(
        f"There is no file {name}. Write local, local:FILE.gguf or local:OWNER/REPO/FILE.gguf."
    )


def _first_available(*models: _HubModel) -> Path:
    """The first that is on disk, else the first that the hub serves."""
    for model in models:
        with _hub_errors(model.repository):
            is_on_disk = model.is_on_disk()
        if is_on_disk:
            return model.fetch()
    failures = []
    for model in models:
        try:
            with _hub_errors(model.repository):
                size = model.download_size()
        except ModelError as error:
            failures.append(str(error))
            continue
        say("\n".join([*failures, f"Downloading {model.repository} ({size_of(size)})."]))
        return model.fetch()
    raise ModelError(" ".join([*failures, "To use a file of your own, write local:FILE.gguf."]))


@contextlib.contextmanager
def _hub_errors(repository: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's client raises those of its HTTP library, too
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = (
            f"HTTP {status}" if status else str(error).partition("\n")[0] or type(error).__name__
        )
        raise ModelError(f"The hub does not serve {repository} ({cause}).") from error
