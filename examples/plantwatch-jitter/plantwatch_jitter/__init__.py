"""Registers the detector. Every plantwatch command imports this, so it stays light."""

from pydantic import Field

from plantwatch import Settings, hookimpl


class JitterSettings(Settings):
    steps: int = Field(10, ge=1, le=1000)
    """How many changes are averaged."""


@hookimpl
def register_detectors(register):
    register("jitter", "plantwatch_jitter.detector:Jitter", JitterSettings)
