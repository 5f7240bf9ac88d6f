"""What writing and querying share: the connection pool, and failures in words."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import urllib3
from urllib3.exceptions import HTTPError, NewConnectionError, SSLError
from urllib3.exceptions import TimeoutError as HTTPTimeout

from plantwatch.errors import PlantwatchError
from plantwatch.influx.connection import InfluxConnection
from plantwatch.live.printable import printable


def open_pool(connection: InfluxConnection, patience: float) -> urllib3.PoolManager:
    """It signs each request, and waits `patience` seconds for a reply."""
    return urllib3.PoolManager(
        headers=connection.headers(),
        timeout=urllib3.Timeout(connect=connection.timeout, read=patience),
        retries=False,  # which also keeps it from following a redirect
        ca_certs=str(connection.ca_file) if connection.ca_file else None,
    )


@contextmanager
def explained(late: str, prefix: str = "") -> Iterator[None]:
    """Raise a request that got no reply as `PlantwatchError`. `late` words a timeout."""
    try:
        yield
        return
    except NewConnectionError as error:
        cause = f"cannot connect: {getattr(error.__cause__, 'strerror', 'no such host')}"
    except HTTPTimeout:
        cause = late
    except SSLError as error:
        cause = f"TLS failed: {error}"
    except (HTTPError, OSError):
        cause = "the connection was lost"
    raise PlantwatchError(prefix + cause) from None


def quoted_reply(text: str, headers: Mapping[str, str]) -> str:
    r"""A server's words as one short line, without the secret in the `headers` that it was sent.

    >>> quoted_reply("bad token\n abc", {"Authorization": "Token abc"})
    'bad token ***'
    """
    for header in headers.values():
        text = text.replace(header.partition(" ")[2], "***")
    return " ".join(printable(text).split())[:300]
