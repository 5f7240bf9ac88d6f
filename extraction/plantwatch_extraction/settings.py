"""The `[extract]` table."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from plantwatch.settings import Duration, LocalPath, Settings


class ExtractSettings(Settings):
    """The `[extract]` table. With no `endpoint`, no model runs and nothing leaves the machine."""

    endpoint: str | None = None
    """An OpenAI-compatible address, such as "http://127.0.0.1:11434/v1". It is sent passages."""
    model: str | None = Field(None, min_length=1)
    """The chat model's name at the endpoint; on Azure, the deployment's."""
    vision_model: str | None = Field(None, min_length=1)
    """A model at the endpoint that transcribes figures. Without one, only their labels are read."""
    embedding_model: str | None = Field(None, min_length=1)
    """An embedding model at the endpoint. Default: passages are found by their words."""
    embedding_folder: LocalPath | None = None
    """A local embedding model instead: a folder with `tokenizer.json` and `model.onnx`."""
    api_key_env: str | None = None
    """The environment variable that holds the endpoint's key. No other is ever sent."""
    api_key_file: LocalPath | None = None
    """A file that holds the key instead."""
    ca_file: LocalPath | None = None
    """Certificates to trust for the endpoint. Default: the system's."""
    proxy: str | None = None
    """An HTTP proxy to reach the endpoint through. The environment's proxy is never used."""
    concurrency: int = Field(2, ge=1, le=64)
    """How many requests may be in flight."""
    retries: int = Field(3, ge=0, le=10)
    """How often a request that fails is sent again, with growing pauses."""
    timeout: Duration = Field(600.0, gt=0)
    """How long to wait for one reply."""
    token_budget: int = Field(500_000, ge=0)
    """The most tokens that one run may spend. Saved replies cost none."""
    reply_tokens: int = Field(1024, ge=16)
    """The longest reply. Raise it for a model that reasons before it answers."""
    replies: LocalPath | None = None
    """The folder that keeps every request and reply. Default: `NAME.replies` beside `NAME.toml`."""
    most_hypotheses: int | None = Field(None, ge=1)
    """The most hypotheses to keep. Default: 200, or two for each tag if that is more."""

    @field_validator("endpoint", "proxy")
    @classmethod
    def _plain_address(cls, url: str) -> str:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or not url.isprintable() or " " in url:
            raise ValueError('should be an address such as "http://127.0.0.1:11434/v1"')
        if "@" in parts.netloc or parts.query:
            raise ValueError("may hold no password or query; name the key with api_key_env")
        return url

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.endpoint and not self.model:
            raise ValueError("an endpoint needs a model: set model, or give --model")
        if not self.endpoint and (self.model or self.vision_model or self.embedding_model):
            raise ValueError(
                "a model needs an endpoint, and there is no default one: "
                "set endpoint, or give --endpoint"
            )
        if self.embedding_model and self.embedding_folder:
            raise ValueError("set embedding_model or embedding_folder, not both")
        return self
