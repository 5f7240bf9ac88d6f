"""The measurements that the watcher writes. Every point has the tag `plant`.

Every number is a float, flags included (0 or 1), so that no field can change type. A value that
is unknown is left out of its point. Points carry source time unless said otherwise.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Measurement:
    name: str
    tags: tuple[str, ...]
    numbers: tuple[str, ...]
    texts: tuple[str, ...] = ()


PLANT = Measurement("plantwatch_plant", ("plant",), ("score", "alarm"))
"""One point for each scored step."""

SCORE = Measurement(
    "plantwatch_score",
    ("plant", "detector", "check"),
    ("score", "anomaly", "expected", "observed", "ssr", "z"),
)
"""Every step of a check that is near its limit or around an alarm, else its peak per interval.
`anomaly` is 1 where `score` is above 1. The other fields are those that the detector gives."""

CHECK = Measurement(
    "plantwatch_check",
    ("plant", "detector", "check"),
    ("level",),
    ("equation", "description", "kind", "tag_names", "model"),
)
"""What each check is; read it with `last()` and no time range. `level` is the score at which it
raises the plant alarm, absent if it never does. Written by the wall clock, at start and daily."""

CHECK_TAG = Measurement(
    "plantwatch_check_tag", ("plant", "check", "name"), ("position",), ("unit", "description")
)
"""The tags of each check, written with `CHECK`. Position 0 is the tag that it predicts."""

ALARM = Measurement(
    "plantwatch_alarm",
    ("plant",),
    ("end", "duration", "open", "peak", "shadow"),
    ("kind", "suspects", "explanation", "checks", "model"),
)
"""One point for each alarm, at its start, rewritten as it goes on. `end` is its latest step, in
milliseconds since 1970; `duration` is in seconds."""

ACTIVE = Measurement("plantwatch_active", ("plant", "kind", "suspect"), ("score",))
"""Each step of an open alarm, with the tags fixed at its opening. Alert rules read this; it is
not written in shadow mode or by a backfill."""

TAG = Measurement("plantwatch_tag", ("plant", "name"), ("value",))
"""Tag values, within a budget of points."""

BLIND = Measurement("plantwatch_blind", ("plant",), ("end", "steps"))
"""One point for each stretch of steps that were not scored, at its first. `end` is as in ALARM."""

HEALTH = Measurement(
    "plantwatch_health",
    ("plant",),
    (
        "heartbeat",  # always 1
        "state",  # see STATES
        "watching",  # 0 while the plant is silent or cannot be scored
        "lag",  # seconds from the latest step's time to the wall clock
        "silence",  # seconds by the wall clock since a step was last scored
        "stale_tags",
        "sources_down",
        "queued",  # values that wait to be scored
        "backlog",  # points that wait to be delivered
        "steps",  # this and the next three count from the watcher's start
        "blind_seconds",
        "rejected",  # and `rejected_late`, `rejected_payload`..., one field for each cause
        "lost",
        "problems",
        "shelved",
        "shadow",
    ),
    ("stale_names", "problem_text", "shelved_text", "model"),
)
"""By the wall clock: every `HEARTBEAT` seconds whatever the plant's period, and on each change."""

MEASUREMENTS = (PLANT, SCORE, CHECK, CHECK_TAG, ALARM, ACTIVE, TAG, BLIND, HEALTH)
HEARTBEAT = 5
STATES = {"normal": 0, "alarm": 1, "blind": 2}
LIST_SEPARATOR = "; "
"""Joins `suspects`, `checks`, `tag_names` and `stale_names`."""
