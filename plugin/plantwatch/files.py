"""Writing a file so that a failure never leaves half of one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from plantwatch.errors import PlantwatchError


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `path` once the block ends without an error."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        if path.exists() and not path.is_file() and not path.is_dir():  # a pipe or a device
            with path.open("wb") as stream:
                yield stream
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                with suppress(OSError):  # a new file, or a file system with no permissions
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise PlantwatchError(f"{path}: cannot be written: {error.strerror}") from None


def refuse_to_overwrite(output: Path, *inputs: Path) -> None:
    # An input may be an address too long to be a path, which `Path.exists` would raise on.
    if output.is_file() and any(os.path.exists(path) and output.samefile(path) for path in inputs):  # noqa: PTH110
        raise PlantwatchError(f"{output}: is an input of this command; choose another output")
