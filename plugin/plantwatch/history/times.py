"""Writing times."""


from plantwatch.arrays import Ints


def format_times(times: Ints, zoned: bool, timezone: str | None = None) -> list[str]:
    """Times as a history file would give them: with an offset only if they are `zoned`.

    >>> format_times(np.array([0]), False), format_times(np.array([0]), True, "Europe/Berlin")
    (['1970-01-01 00:00:00'], ['1970-01-01 01:00:00+01:00'])
    """
    import pandas as pd

    index = pd.DatetimeIndex(times.view("M8[ns]"))
    if zoned:
        index = index.tz_localize("UTC").tz_convert(timezone or "UTC")
    return [time.isoformat(" ") for time in index]
