"""How to reach an InfluxDB of any version."""

from base64 import b64encode
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from plantwatch.errors import PlantwatchError
from plantwatch.secrets import read_secret
from plantwatch.settings import Duration, LocalPath, Settings


class InfluxConnection(Settings):
    url: str = "http://127.0.0.1:8086"
    """The server's address."""
    database: str | None = Field(None, min_length=1)
    """InfluxDB 1.x: the database. Give this or `bucket`."""
    retention_policy: str | None = None
    """InfluxDB 1.x: the retention policy, if not the database's default."""
    username: str | None = None
    """InfluxDB 1.x: the user, if the server asks for one."""
    password_env: str | None = None
    """The environment variable that holds this user's password."""
    password_file: LocalPath | None = None
    """Or a file that holds it."""
    bucket: str | None = Field(None, min_length=1)
    """InfluxDB 2.x: the bucket. InfluxDB 3.x: the database."""
    org: str | None = None
    """InfluxDB 2.x: the organisation."""
    token_env: str | None = None
    """The environment variable that holds the API token."""
    token_file: LocalPath | None = None
    """Or a file that holds it."""
    ca_file: LocalPath | None = None
    """The authority that signed an https server's certificate. Default: the system's."""
    timeout: Duration = Field(10.0, gt=0)
    """How long to wait for a reply."""

    @model_validator(mode="before")
    @classmethod
    def _no_secret(cls, table: object) -> object:
        for key in ("token", "password"):
            if isinstance(table, dict) and key in table:
                raise ValueError(f"a {key} stays out of the config; use {key}_env or {key}_file")
        return table

    @field_validator("url")
    @classmethod
    def _plain_url(cls, url: str) -> str:
        try:
            parts = urlsplit(url.strip())
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise ValueError('should be an address such as "http://127.0.0.1:8086"')
        if "@" in url or parts.query or parts.fragment:
            raise ValueError("should hold no user, password or query; each has a key of its own")
        return parts.geturl().rstrip("/")

    @model_validator(mode="after")
    def _one_version(self) -> Self:
        if (self.database is None) == (self.bucket is None):
            raise ValueError("give either database (InfluxDB 1.x) or bucket (2.x and 3.x)")
        if self.bucket and (self.username or self.retention_policy):
            raise ValueError("username and retention_policy go with database, not with bucket")
        if (self.password_env or self.password_file) and not self.username:
            raise ValueError("a password needs a username")
        if self.username and (self.token_env or self.token_file):
            raise ValueError("give either a username or a token")
        return self

    @property
    def name(self) -> str:
        """For logs and health."""
        return f"influxdb {urlsplit(self.url).netloc}"

    @property
    def query_database(self) -> str:
        """The `db` of an InfluxQL query."""
        return self.database or self.bucket or ""

    def token(self) -> str | None:
        token = self._secret("token", self.token_env, self.token_file)
        if token and not (token.isascii() and token.isprintable()):
            raise PlantwatchError("influxdb token: should be one line of plain characters")
        return token and token.strip()

    def headers(self) -> dict[str, str]:
        """The HTTP headers that authorise a request. They hold the secret: never log them."""
        if token := self.token():
            return {"Authorization": f"Token {token}"}
        if self.username:
            password = self._secret("password", self.password_env, self.password_file) or ""
            pair = b64encode(f"{self.username}:{password}".encode()).decode()
            return {"Authorization": f"Basic {pair}"}
        return {}

    @staticmethod
    def _secret(key: str, env: str | None, file: LocalPath | None) -> str | None:
        try:
            return read_secret(env, file)
        except PlantwatchError as error:
            raise PlantwatchError(f"influxdb {key}_{'env' if env else 'file'}: {error}") from None
