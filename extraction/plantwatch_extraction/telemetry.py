"""Some libraries report their use to their makers. Each reads its switch when it is imported."""

import os

_SWITCHES = ("DO_NOT_TRACK", "ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY")


def switch_off_telemetry() -> None:
    os.environ.update(dict.fromkeys(_SWITCHES, "1"))
