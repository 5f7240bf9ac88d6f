"""The one MQTT packet that is read without paho, because nearly all are of this kind."""

from collections.abc import Callable

Deliver = Callable[[bytes, bytes, bool], None]
"""Takes a topic, a payload and whether it was retained."""
_PUBLISH_AT_QOS_0 = 0x30


def skim(data: bytes, at: int, deliver: Deliver) -> int:
    r"""Deliver whole MQTT 3.1.1 QoS 0 messages from `at` on, and give the place of what follows.

    >>> skim(b"\x31\x05\x00\x01a42" + b"\x30\x05\x00", 0, print)
    b'a' b'42' True
    7
    """
    size = len(data)
    while at + 4 < size and data[at] & 0xFE == _PUBLISH_AT_QOS_0:
        length, body = data[at + 1], at + 2
        if length > 127:
            if data[body] > 127:  # over 16 kB, where paho's cost per message no longer matters
                break
            length, body = length - 128 + 128 * data[body], body + 1
        payload, end = body + 2 + 256 * data[body] + data[body + 1], body + length
        if not body + 2 < payload <= end <= size:
            break
        deliver(data[body + 2 : payload], data[payload:end], data[at] != _PUBLISH_AT_QOS_0)
        at = end
    return at
