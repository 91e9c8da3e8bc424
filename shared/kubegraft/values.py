"""Plain JSON values, and the ways to compare and reach into them."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import msgspec

# A recursive union would need a cast at every step of every walk.
Json: TypeAlias = Any
Object: TypeAlias = dict[str, Any]
# The keys and indices that lead to a field.
FieldPath: TypeAlias = tuple[str | int, ...]

# Stands for a key that is not there, which is not the same as one that is null.
ABSENT: Json = object()

DATA_FIELDS = frozenset({"data", "stringData"})
_BEFORE_A_VALUE = re.compile(r"[^:=()]{0,253}[:=](?=[^(])")
_LONGEST_SHOWN_PATH = 500
_TYPE_NAMES = {
    dict: "a map",
    list: "a list",
    str: "a string",
    bool: "a boolean",
    int: "a number",
    float: "a number",
    type(None): "null",
}


def type_name(value: Json) -> str:
    """What a value is, for messages that must not quote it."""
    return _TYPE_NAMES.get(type(value), "an unknown value")


def same(left: Json, right: Json) -> bool:
    """JSON equality, in which true is not 1 as it is in Python."""
    if left is right:
        return True
    if left != right:
        return False
    if type(left) is dict:
        return all(value is right[key] or same(value, right[key]) for key, value in left.items())
    if type(left) is list:
        return all(map(same, left, right))
    return (type(left) is bool) == (type(right) is bool)


def fingerprint(value: Json) -> bytes:
    """A hashable form, equal for equal values."""
    return msgspec.json.encode(value, order="sorted")


def digest(value: Json) -> str:
    """A short name for a value. It confirms a guess, so never take one of a secret."""
    return hashlib.sha256(fingerprint(value)).hexdigest()[:12]


def short_hash(text: str, length: int) -> str:
    """Stored names and webhook paths are made with this, so its results must not change."""
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def dig(value: Json, *keys: str) -> Json:
    """The value under these map keys, or None where the way ends early."""
    for key in keys:
        if type(value) is not dict:
            return None
        value = value.get(key)
    return value


def dig_map(value: Json, *keys: str) -> Object:
    """Like `dig`, with an empty map for anything that is not a map."""
    # This does not call `dig`, because the extra call would slow every review down.
    for key in keys:
        value = value.get(key) if type(value) is dict else None
    return value if type(value) is dict else {}


def dig_maps(value: Json, *keys: str) -> list[Object]:
    """Like `dig`, for a list of maps. Anything else in its place counts as no items."""
    found = dig(value, *keys)
    return [item for item in found if type(item) is dict] if type(found) is list else []


def with_value(target: Json, keys: Sequence[str], value: Json) -> Json:
    """`target` with `value` under these map keys; `target` itself if it is there already."""
    if not keys:
        return value
    parent = target if type(target) is dict else {}
    child = with_value(parent.get(keys[0]), keys[1:], value)
    return parent if keys[0] in parent and parent[keys[0]] is child else {**parent, keys[0]: child}


def field_path(parts: Iterable[str | int]) -> str:
    """A path as Kubernetes writes it in messages: spec.containers[0].name."""
    return "".join(f"[{part}]" if type(part) is int else f".{part}" for part in parts).removeprefix(".")


def is_true(value: Json) -> bool:
    """JMESPath's truth, in which 0 is true."""
    return bool(value) or type(value) in (int, float)


def shown_path(parts: Sequence[str | int]) -> str:
    """A path for an error, without the parts that may be secret values.

    A slip such as `{password:hunter2}` turns a value into a key. So the path stops at a Secret's data, and
    at a colon or an equals sign within a key.
    """
    shown: list[str | int] = []
    for part in parts:
        if shown and shown[-1] in DATA_FIELDS:
            return f"{field_path(shown)}.*"
        if type(part) is str and (slip := _BEFORE_A_VALUE.match(part)):
            return f"{field_path([*shown, slip[0]])}*"
        shown.append(part)
    return field_path(shown)[:_LONGEST_SHOWN_PATH]
