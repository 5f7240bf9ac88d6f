"""Every request and its reply, one JSON file each, named by the request's hash."""

import hashlib
import json
from pathlib import Path
from typing import Any

from plantwatch.files import replacing

Json = dict[str, Any]


def request_key(request: Json) -> str:
    """The endpoint's address and the room left for the reply do not make it another request."""
    asked = {key: value for key, value in request.items() if key != "max_tokens"}
    return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()[:24]


class SavedReplies:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def load(self, request: Json) -> Any:
        """The reply to this request; None if there is none, or its file is damaged."""
        try:
            return json.loads((self.folder / f"{request_key(request)}.json").read_bytes())["reply"]
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def save(self, request: Json, reply: Any, fault: str = "") -> None:
        """A reply with a fault is kept for the audit, and never loaded."""
        record = {"request": request, "reply": reply} | ({"fault": fault} if fault else {})
        name = request_key(request) + (f".unusable-{request_key(record)[:8]}" if fault else "")
        with replacing(self.folder / f"{name}.json") as file:
            file.write(json.dumps(record, indent=1).encode())
