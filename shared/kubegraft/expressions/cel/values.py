"""CEL's values. Plain JSON stands for itself, and the classes here are for what JSON lacks.

A whole number in an object is an int, and any other number is a double.
Code tells values apart by their exact type, because Python counts a bool and a Uint as an int.
"""

from collections.abc import Callable, Collection
from enum import Enum
from typing import Any, ClassVar, TypeAlias

from msgspec import Struct

from kubegraft.budget import check_time
from kubegraft.expressions.cel.errors import EvaluationError, Position
from kubegraft.values import ABSENT

Value: TypeAlias = Any

MIN_INT = -(2**63)
MAX_INT = 2**63 - 1
MAX_UINT = 2**64 - 1
# About what Python takes for one more item of a list, and for one more entry of a map.
BYTES_PER_ITEM = 8
BYTES_PER_ENTRY = 50


class Uint(int):
    __slots__ = ()


class Opaque(Struct, frozen=True):
    """The base of every type that a library adds. Two values are equal if their fields are."""

    type_name: ClassVar[str]


class Type(Opaque, frozen=True):
    type_name = "type"
    name: str


class Optional(Opaque, frozen=True):
    type_name = "optional_type"
    value: Value


NONE = Optional(ABSENT)


class TypedObject(dict[str, Value]):
    """What a literal such as `Object.spec{...}` or `JSONPatch{...}` gives: a map that knows its type."""

    __slots__ = ("converted", "type_name")
    type_name: str
    # For a constant: its plain JSON, and about how long that is as text.
    converted: tuple[Value, int] | None


class LazyMap:
    """A map such as `variables`, whose fields are computed when they are first read. It cannot be listed."""

    __slots__ = ("_compute", "_known", "_names")

    def __init__(self, names: Collection[str], compute: Callable[[str], Value]) -> None:
        self._names = names
        self._compute = compute
        self._known: dict[str, Value] = {}

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> Value:
        if name not in self._known:
            if name not in self._names:
                raise KeyError(name)
            check_time()
            try:
                self._known[name] = self._compute(name)
            except EvaluationError as error:
                error.variable = error.variable or name
                raise
        return self._known[name]

    def get(self, name: str, default: Value = None) -> Value:
        return self[name] if name in self._names else default


class BoolKey(Enum):
    """Stands for a bool among the keys of a map, where Python would take true for 1."""

    FALSE = False
    TRUE = True


NUMBER_TYPES = (int, Uint, float)
MAP_TYPES = (dict, TypedObject, LazyMap)
TYPE_NAMES = {
    type(None): "null_type",
    bool: "bool",
    int: "int",
    Uint: "uint",
    float: "double",
    str: "string",
    bytes: "bytes",
    list: "list",
    dict: "map",
    LazyMap: "map",
}


def type_name(value: Value) -> str:
    return TYPE_NAMES.get(type(value)) or value.type_name


def checked_int(number: int) -> int:
    if MIN_INT <= number <= MAX_INT:
        return number
    raise EvaluationError("the result does not fit into an int")


def checked_uint(number: int) -> Uint:
    if 0 <= number <= MAX_UINT:
        return Uint(number)
    raise EvaluationError("the result does not fit into a uint")


def stored_key(key: Value, position: Position | None = None) -> Value:
    """The form in which a map holds this key."""
    if type(key) in (str, int, Uint):
        return key
    if type(key) is bool:
        return BoolKey(key)
    raise EvaluationError(f"the key of a map cannot be of type {type_name(key)}", position)


def sought_key(key: Value) -> Value:
    """Like `stored_key`, for a lookup, in which 1.0 finds the key 1."""
    return key if type(key) is float else stored_key(key)


def key_value(stored: Value) -> Value:
    """The reverse of `stored_key`."""
    return stored.value if type(stored) is BoolKey else stored
