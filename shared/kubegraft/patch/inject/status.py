"""The annotation that records what each rule injected. For a rule named `config`, it may hold:

    {"config": {"version": 1, "digest": "7a2cd33ee310",
                "added": {"initContainers": ["fetch"], "volumes": ["config"]},
                "attached": {"volumeMounts": {"app": {"/config": "config"}}},
                "replaced": {"labels": {"tier": null}}}}

A rule's second injection is recorded as RULE/2. One in a loop is recorded with the element's name or index
after a further slash.
"""

import zlib
from collections.abc import Callable
from typing import Literal

import msgspec

from kubegraft import limits
from kubegraft.values import Json, Object, dig, dig_map

STATUS = "kubegraft.io/status"
# The field that identifies an item in each list.
KEYS = {
    "initContainers": "name",
    "containers": "name",
    "volumes": "name",
    "volumeMounts": "mountPath",
    "env": "name",
}
_REFERENCE_KEYS = ("name", "key", "fieldPath", "resource")

# Each container's name, then each item's key, then its mark.
Marks = dict[str, dict[str, str]]


def _variable_mark(variable: Object) -> str:
    """A checksum of its value or of what it refers to, without the fields that the server fills in."""
    sources = dig_map(variable, "valueFrom").values()
    parts = [variable.get("value"), *(dig(source, key) for source in sources for key in _REFERENCE_KEYS)]
    return f"{zlib.crc32('/'.join(map(str, filter(None, parts))).encode()):08x}"


# A mark tells an injected item from one that the user has since put under the same key.
MARKS: dict[str, Callable[[Object], Json]] = {
    "volumeMounts": lambda mount: mount.get("name"),
    "env": _variable_mark,
}


def marks_of(field: str, items: list[Object]) -> dict[str, str]:
    return {item[KEYS[field]]: MARKS[field](item) for item in items}


class StatusEntry(msgspec.Struct, omit_defaults=True):
    """One rule's entry. Its fields are named as the pod's are."""

    version: Literal[1]
    digest: str
    # initContainers, containers and volumes: the names of the injected items.
    added: dict[str, list[str]] = {}
    # volumeMounts and env: what was put on the pod's own containers.
    attached: dict[str, Marks] = {}
    # labels and annotations: each key that was set, with the value it had before, if any.
    replaced: dict[str, dict[str, str | None]] = {}


_ENTRIES = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ENCODER = msgspec.json.Encoder(order="deterministic")
_RECORD = msgspec.json.Decoder(StatusEntry)


def read_status(pod: Object) -> dict[str, StatusEntry]:
    """The records by rule name. Anyone may edit an annotation, so one that is garbled counts as none."""
    text = dig(pod, "metadata", "annotations", STATUS)
    if type(text) is not str or len(text) > limits.ANNOTATION_BYTES:
        return {}
    entries = _decode(_ENTRIES, text) or {}
    return {name: record for name, entry in entries.items() if (record := _decode(_RECORD, entry))}


def _decode(decoder: msgspec.json.Decoder[Json], text: str | msgspec.Raw) -> Json:
    try:
        return decoder.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return None


def with_status(pod: Object, records: dict[str, StatusEntry]) -> Object:
    text = _ENCODER.encode(records).decode() if records else None
    return with_metadata(pod, "annotations", {STATUS: text})


def with_metadata(pod: Object, field: str, values: dict[str, str | None]) -> Object:
    """The pod with these labels or annotations set. None removes one, and the last removes the map."""
    old = dig_map(pod, "metadata", field)
    new = {key: value for key, value in (old | values).items() if value is not None}
    if new == old:
        return pod
    metadata = {**dig_map(pod, "metadata"), field: new}
    if not new:
        del metadata[field]
    return {**pod, "metadata": metadata}
