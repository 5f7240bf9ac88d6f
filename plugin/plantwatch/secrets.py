"""Passwords and tokens, which a config names but never holds."""

import os
from pathlib import Path

from plantwatch.errors import PlantwatchError
from plantwatch.settings import read_text


def read_secret(env: str | None, file: Path | None) -> str | None:
    """The secret in the variable named `env` or in `file`; None if neither is named.

    No message repeats `env` or `file`, since people paste the secret itself there by mistake.
    """
    if env is not None and file is not None:
        raise PlantwatchError("give a secret by an environment variable or by a file, not both")
    if env is not None:
        if secret := os.environ.get(env, "").strip("\r\n"):
            return secret
        raise PlantwatchError("the environment variable named for the secret is empty or not set")
    if file is not None:
        try:
            secret = read_text(file).strip("\r\n")
        except PlantwatchError as error:
            cause = str(error).removeprefix(str(file))
            raise PlantwatchError(f"the file named for the secret{cause}") from None
        if not secret:
            raise PlantwatchError("the file named for the secret is empty")
        return secret
    return None
