"""The one address that extraction contacts."""

import base64
import json
import ssl
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import openai

from plantwatch.errors import PlantwatchError
from plantwatch.progress import progress
from plantwatch.secrets import read_secret
from plantwatch_extraction.documents.document import plain
from plantwatch_extraction.model.replies import Json, SavedReplies, request_key
from plantwatch_extraction.model.schemas import conforming
from plantwatch_extraction.model.usage import Usage
from plantwatch_extraction.settings import ExtractSettings

_Answer = TypeVar("_Answer")
_CHARACTERS_PER_TOKEN = 3  # fewer than is usual, so that the budget errs on the safe side
_IMAGE_TOKENS = 2000
_UNUSABLE_IN_A_ROW = 8
_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}


@dataclass(frozen=True)
class Question:
    text: str
    schema: Json
    images: tuple[bytes, ...] = ()


class Endpoint:
    """Once it fails or the budget is spent, only saved replies are given."""

    def __init__(self, settings: ExtractSettings, folder: Path) -> None:
        self.settings = settings
        self.usage = Usage()
        self._saved = SavedReplies(folder)
        self._lock = threading.Lock()
        self._reserved = 0
        self._unusable = 0
        self._refused: set[str] = set()
        try:
            self._key = read_secret(settings.api_key_env, settings.api_key_file)
            trusted = ssl.create_default_context(cafile=settings.ca_file)
        except PlantwatchError as error:
            raise PlantwatchError(f"extract: api_key_env or api_key_file: {error}") from None
        except OSError as error:
            raise PlantwatchError(f"{settings.ca_file}: not usable certificates: {error}") from None
        if self._key and not (self._key.isascii() and self._key.isprintable()):
            raise PlantwatchError("extract: the API key holds a line break or other odd character")
        self._client = openai.OpenAI(
            base_url=settings.endpoint,
            api_key="none",
            max_retries=settings.retries,
            timeout=openai.Timeout(settings.timeout, connect=10),
            # A redirect or a proxy from the environment would send the documents elsewhere.
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False,
                trust_env=False,
                verify=trusted,
                proxy=settings.proxy,
                event_hooks={"request": [self._set_headers]},
            ),
        )

    def _set_headers(self, request: Any) -> None:
        """The library adds keys and headers from the environment, meant for some other server."""
        for name in set(request.headers) - _HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key.strip()}"

    def close(self) -> None:
        self._client.close()

    def ask(self, title: str, model: str, questions: Sequence[Question]) -> list[Json | None]:
        """An answer that fits its schema for each question, or None where there is none."""

        def answer(request: Json) -> Json | None:
            schema = request["response_format"]["json_schema"]["schema"]

            def read(reply: Any) -> Json:
                text = reply["choices"][0]["message"]["content"]
                body = text[text.index("{") : text.rindex("}") + 1]  # some wrap it in a code fence
                return dict(conforming(json.loads(body), schema))

            again = request | {"temperature": 0.5, "seed": 1}
            return self._exchange("/chat/completions", [request, again], read)

        return self._each(title, [self._request(model, q) for q in questions], answer)

    def embed(self, model: str, texts: Sequence[str], batch: int = 64) -> list[list[float]] | None:
        def vectors(request: Json) -> list[list[float]] | None:
            def read(reply: Any) -> list[list[float]]:
                rows = sorted(reply["data"], key=lambda row: row["index"])
                if len(rows) != len(request["input"]):
                    raise ValueError("not one vector for each text")
                return [[float(x) for x in row["embedding"]] for row in rows]

            return self._exchange("/embeddings", [request], read)

        starts = range(0, len(texts), batch)
        requests = [{"model": model, "input": list(texts[n : n + batch])} for n in starts]
        batches = self._each("Embedding", requests, vectors)
        return None if None in batches else [row for rows in batches for row in rows or ()]

    def _each(
        self, title: str, requests: list[Json], answer: Callable[[Json], _Answer]
    ) -> list[_Answer]:
        unique = {request_key(request): request for request in requests}
        answers = {}
        pool = ThreadPoolExecutor(self.settings.concurrency)
        try:
            with progress(title, len(unique)) as advance:
                for key, result in zip(unique, pool.map(answer, unique.values()), strict=True):
                    answers[key] = result
                    advance(1)
        except BaseException:
            self.usage.stopped = "interrupted"
            raise
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return [answers[request_key(request)] for request in requests]

    def _request(self, model: str, question: Question) -> Json:
        content: str | list[Json] = question.text
        if question.images:
            urls = (
                f"data:image/png;base64,{base64.b64encode(i).decode()}" for i in question.images
            )
            pictures = ({"type": "image_url", "image_url": {"url": url}} for url in urls)
            content = [{"type": "text", "text": question.text}, *pictures]
        schema = {"name": "answer", "strict": True, "schema": question.schema}
        return {
            "model": model,
            "messages": [{"role": "user", "content": content}],
            "response_format": {"type": "json_schema", "json_schema": schema},
            "temperature": 0,
            "max_tokens": self.settings.reply_tokens,
        }

    def _exchange(
        self, path: str, attempts: list[Json], read: Callable[[Any], _Answer]
    ) -> _Answer | None:
        """The first usable reply: a saved one if there is one, else the endpoint's."""
        for request in attempts:
            answer, fault = _tried(read, self._saved.load(request))
            if not fault:
                with self._lock:
                    self.usage.reused += 1
                return answer
        for request in attempts:
            if (reply := self._send(path, request)) is None:
                break
            answer, fault = _tried(read, reply)
            self._saved.save(request, reply, fault)
            self._tally(fault)
            if not fault:
                return answer
        with self._lock:
            self.usage.unanswered += 1
        return None

    def _send(self, path: str, request: Json) -> Any:
        most = _most_tokens(request)
        with self._lock:
            if self.usage.tokens + self._reserved + most > self.settings.token_budget:
                self._stop(f"the token_budget of {self.settings.token_budget:,} is spent")
            if self.usage.stopped:
                return None
            self._reserved += most
        reply = None
        try:
            reply = self._post(path, request)
        except openai.OpenAIError as error:
            self._failed(request, error)
        with self._lock:
            self._reserved -= most
            if reply is not None:
                spent, _ = _tried(lambda body: int(body["usage"]["total_tokens"]), reply)
                self.usage.tokens += spent if spent and spent > 0 else most
                self.usage.sent += 1
        return reply

    def _post(self, path: str, request: Json) -> Any:
        """Some models refuse a parameter and name it. They are asked again without it."""
        refused = set(self._refused)
        body = {key: value for key, value in request.items() if key not in refused}
        if "max_tokens" in refused & request.keys():
            body["max_completion_tokens"] = request["max_tokens"]
        if "response_format" in refused & request.keys():
            loose = request["response_format"]["json_schema"] | {"strict": False}
            body["response_format"] = {"type": "json_schema", "json_schema": loose}
        try:
            text = self._hidden(self._client.post(path, body=body, cast_to=str), whole=True)
        except openai.BadRequestError as error:
            if error.param not in {"max_tokens", "temperature", "response_format"} - refused:
                raise
            self._refused.add(str(error.param))
            return self._post(path, request)
        reply, fault = _tried(json.loads, text)
        return text if fault or reply is None else reply

    def _failed(self, request: Json, error: openai.OpenAIError) -> None:
        text, status = None, 0
        if isinstance(error, openai.APIStatusError):
            text, status = self._hidden(error.response.text), error.status_code
            cause = plain(f"it answered {status}: {text[:300]}")
        elif isinstance(error, openai.APITimeoutError):
            cause = "it did not answer within the timeout"
        else:
            cause = f"it cannot be reached: {self._hidden(str(error.__cause__ or error))}"
        self._saved.save(request, text, cause)
        if status in (400, 413, 422):  # this question is refused, and the next may not be
            self._tally(cause)
        else:
            self._stop(cause)

    def _tally(self, fault: str) -> None:
        with self._lock:
            self._unusable = self._unusable + 1 if fault else 0
            if fault:
                self.usage.faults.append(fault)
            if self._unusable >= _UNUSABLE_IN_A_ROW:
                self._stop(f"its replies are unusable ({fault})")

    def _stop(self, cause: str) -> None:
        self.usage.stopped = self.usage.stopped or plain(cause)

    def _hidden(self, text: str, whole: bool = False) -> str:
        """The text without the key, which a server may echo. A short key is only a placeholder
        such as "ollama", and may be a word of a reply."""
        if not self._key or (whole and len(self._key) < 12):
            return text
        return text.replace(self._key.strip(), "[key]")


def _tried(read: Callable[[Any], _Answer], reply: Any) -> tuple[_Answer | None, str]:
    """What `read` makes of a reply, or what is wrong with it."""
    try:
        return read(reply), ""
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
        cut = "'finish_reason': 'length'" in str(reply)
        return None, "cut short; raise reply_tokens" if cut else "not the JSON that was asked for"


def _most_tokens(request: Json) -> int:
    content = request["messages"][0]["content"] if "messages" in request else request["input"]
    images = 0
    if "messages" in request and isinstance(content, list):
        content, images = content[0], len(content) - 1
    characters = len(json.dumps([content, request.get("response_format")]))
    reply: int = request.get("max_tokens", 0)
    return characters // _CHARACTERS_PER_TOKEN + images * _IMAGE_TOKENS + reply
