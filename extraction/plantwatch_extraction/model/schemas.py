"""The few JSON schemas that replies are held to."""

from collections.abc import Iterable
from typing import Any

from plantwatch_extraction.model.replies import Json


def record(**fields: Json) -> Json:
    closed = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields} | closed


def words(longest: int) -> Json:
    return {"type": "string", "maxLength": longest}


def choice(options: Iterable[str]) -> Json:
    return {"type": "string", "enum": list(options)}


def several(item: Json, most: int) -> Json:
    return {"type": "array", "items": item, "maxItems": most}


def conforming(value: Any, schema: Json) -> Any:
    """The value, cut to the schema's lengths, since not every server enforces a schema.

    A wrong shape is an error. A choice is not checked here: an invented tag is counted as such.

    >>> conforming({"tags": ["a", "b", "c"], "more": 1}, record(tags=several(words(9), 2)))
    {'tags': ['a', 'b']}
    """
    if schema["type"] == "object":
        return {key: conforming(value[key], part) for key, part in schema["properties"].items()}
    if schema["type"] == "array" and isinstance(value, list):
        return [conforming(item, schema["items"]) for item in value[: schema["maxItems"]]]
    if schema["type"] == "string" and isinstance(value, str):
        return "".join(c if c.isprintable() else " " for c in value[: schema.get("maxLength", 300)])
    raise TypeError(f"not of type {schema['type']}")
