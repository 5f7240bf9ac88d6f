"""Host names in a config."""

import re
from ipaddress import ip_address
from typing import Annotated

from pydantic import AfterValidator


def _bare(host: str) -> str:
    host = host.strip()
    try:
        return str(ip_address(host.strip("[]")))
    except ValueError:
        if re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", host, re.ASCII):
            return host.lower()
    raise ValueError('should be a bare name or address, such as "10.0.0.5"; `port` is its own key')


Host = Annotated[str, AfterValidator(_bare)]


def is_loopback(host: str) -> bool:
    """Whether `host` is this machine, judged without a name look-up.

    >>> [is_loopback(host) for host in ("localhost", "127.0.0.2", "::1", "127.plant.lan")]
    [True, True, True, False]
    """
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
