"""A `[[sinks]]` entry of type `mqtt`."""

import re
from urllib.parse import quote

from pydantic import Field, field_validator

from plantwatch.settings import Duration
from plantwatch_connectors.mqtt.settings import BrokerSettings

_PLANT = "{plant}"


class AlarmSinkSettings(BrokerSettings):
    """Publishes alarms and a heartbeat, for SCADA to show."""

    topic: str = Field(f"plantwatch/{_PLANT}", min_length=1, max_length=1000)
    """Messages go to `status` and `alarm` under this. `{plant}` stands for the plant's name."""
    heartbeat: Duration = Field(5.0, ge=1, le=3600)
    """How often the status is published while nothing changes."""

    @field_validator("topic")
    @classmethod
    def _publishable(cls, topic: str) -> str:
        if set(topic) & set("+#") or topic.startswith("$") or not topic.isprintable():
            raise ValueError("name one topic, with no wildcard and no $ at its start")
        if "{" in topic.replace(_PLANT, ""):
            raise ValueError(f"the only placeholder is {_PLANT}")
        return topic.rstrip("/")

    def topic_for(self, plant: str) -> str:
        """The plant's name stays one level, whatever is in it."""
        level = re.sub(r"[%/+#$\x00-\x1f\x7f-\x9f]", lambda match: quote(match[0], safe=""), plant)
        return self.topic.replace(_PLANT, level)
