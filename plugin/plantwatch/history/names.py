"""What columns are called."""

import re
import unicodedata

_TIME = re.compile(
    r"(utc|local|sample|event|source)?(date|time|datetime|timestamp|datetimestamp|dateandtime|ts|t"
    r"|tstamp|epoch|unix|unixtime|zeit|zeitstempel|datum|fecha|elapsed)(utc|local|s|sec|ms|us|ns)?"
)
_LABEL = re.compile(
    r"(is)?(attack|anomaly)(flag|label)?|attflag|labels?|normalattack|attacklab(el|le).*attack"
)
_OTHER_LABEL = re.compile(r"attackp\d+|changepoint|(attack|anomaly)(type|id|name|class)")
_COUNTER = re.compile(r"index|row|rownumber|record|unnamed\d+|indexlevel\d+")
TAG_WORDS = frozenset(
    {"tag", "tagname", "tagpath", "tagid", "name", "point", "pointname", "pointid"}
    | {"variable", "varname", "signal", "sensor", "sensorid", "metric", "field", "channel"}
    | {"item", "itemid", "parameter", "attribute"}
)
VALUE_WORDS = frozenset({"value", "val", "tagvalue", "varvalue", "reading", "numericvalue", "wert"})
QUALITY_WORDS = ("opcquality", "quality", "dataquality", "qualitycode", "qual", "statuscode")
UNIT_WORDS = frozenset({"unit", "units", "uom", "engunits", "engineeringunits"})


def clean(name: str) -> str:
    """A name without the padding and control characters that exports leave."""
    name = unicodedata.normalize("NFC", name)
    if not name.isprintable():
        name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name.strip()


def folded(name: str) -> str:
    """The form in which a config's tag is matched with a file's, failing an exact match."""
    return " ".join(clean(name).casefold().replace("_", " ").split())


def word(name: str) -> str:
    """Only the letters and digits.

    >>> word("Time Stamp (UTC)")
    'timestamputc'
    """
    return re.sub(r"[\W_]", "", name.casefold())


def is_time(name: str) -> bool:
    return _TIME.fullmatch(word(name)) is not None


def is_main_label(name: str) -> bool:
    """Whether it marks every attack, unlike HAI's `attack_P1` and SKAB's `changepoint`."""
    return _LABEL.fullmatch(word(name)) is not None


def is_label(name: str) -> bool:
    return is_main_label(name) or _OTHER_LABEL.fullmatch(word(name)) is not None


def is_row_counter(name: str) -> bool:
    return name == "#" or _COUNTER.fullmatch(word(name)) is not None
