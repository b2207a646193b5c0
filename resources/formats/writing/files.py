"""Replaces a file only once its successor is whole."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from resources.errors import ConfigError


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """A draft to write to, which takes the file's place unless the block fails."""
    try:
        with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
            draft = Path(scratch) / file.name
            yield draft
            draft.replace(file)
    except OSError as error:
        raise ConfigError(
            f"{file} cannot be written: {error.strerror}. Check the folder, and close the file if it is open."
        ) from None
