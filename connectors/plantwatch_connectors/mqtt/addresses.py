"""Where each tag is found among a broker's topics."""

from collections.abc import Sequence
from pathlib import Path

from plantwatch.errors import PlantwatchError
from plantwatch_connectors.mqtt.settings import TAG, MqttSettings
from plantwatch_connectors.tag_list import TAG_HEADINGS, read_tag_list

_HEADINGS = {"tag": TAG_HEADINGS, "address": "address topic mqtttopic metric key path"}


def listed_addresses(settings: MqttSettings) -> dict[str, str]:
    rows = read_tag_list(settings.map, _HEADINGS).rows if settings.map else {}
    return {tag: cells["address"] for tag, (_, cells) in rows.items()} | settings.tags


def addresses_of(settings: MqttSettings, tags: Sequence[str], config_path: Path) -> dict[str, int]:
    """Positions in `tags` by address, for the tags that this source delivers."""
    listed = listed_addresses(settings)
    columns: dict[str, int] = {}
    for column, tag in enumerate(tags):
        address = listed.get(tag) if listed else tag
        if address is None:
            continue
        if settings.layout == "tag":
            topic = topic_and_key(settings, address)[0]
            if set(topic) & set("+\0" if listed else "+#\0") or (not listed and "#" in address):
                raise PlantwatchError(
                    f"{config_path}: mqtt tag {tag!r}: a topic cannot hold + or #; "
                    "give its address under the source's `tags`"
                )
            if not 0 < len(topic.encode()) < 65536:
                raise PlantwatchError(
                    f"{config_path}: mqtt tag {tag!r}: the topic is empty or huge"
                )
        if columns.setdefault(address, column) != column:
            other = tags[columns[address]]
            raise PlantwatchError(
                f"{config_path}: mqtt tags {other!r} and {tag!r} share an address"
            )
    return columns


def topic_and_key(settings: MqttSettings, address: str) -> tuple[str, str]:
    """For a topic with `{tag}`. The address `pump1#speed` is the key `speed` of pump1's JSON."""
    level, _, key = address.partition("#")
    return settings.topic.replace(TAG, level), key


def subscriptions(settings: MqttSettings, addresses: Sequence[str]) -> list[str]:
    """One filter where the topics share a root; never every topic on the broker."""
    if settings.layout == "rows":
        return [settings.topic]
    root, _, rest = settings.topic.partition(TAG)
    root = root[: root.rfind("/") + 1]
    topics = list(dict.fromkeys(topic_and_key(settings, address)[0] for address in addresses))
    if not root or len(topics) <= 1:
        return topics
    if any(topic.count("/") != settings.topic.count("/") for topic in topics):
        return [root + "#"]
    return [root + "+" + "".join(rest.partition("/")[1:])]
