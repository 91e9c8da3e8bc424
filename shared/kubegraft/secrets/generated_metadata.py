"""The labels and annotations that a template puts on its Secret."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

import msgspec

from kubegraft import limits
from kubegraft.documents.read import parse_documents
from kubegraft.errors import InputError
from kubegraft.kube.names import LABEL_VALUE, QUALIFIED_NAME
from kubegraft.secrets.errors import Refusal
from kubegraft.secrets.marks import FROM_TEMPLATE, TARGET_ANNOTATIONS, TARGET_LABELS
from kubegraft.secrets.tagged_object import TaggedObject
from kubegraft.values import Json, type_name

_OUR_PREFIX = "kubegraft.io/"


class Metadata(NamedTuple):
    labels: dict[str, str]
    annotations: dict[str, str]


class _Copied(msgspec.Struct, omit_defaults=True):
    """The keys that a Secret has from its template, so that one which the template drops can be removed."""

    version: Literal[1]
    labels: tuple[str, ...] = ()
    annotations: tuple[str, ...] = ()


def stated_by(template: TaggedObject) -> Metadata:
    """Raises Refusal for whatever the API server would not accept on the Secret."""
    labels = _read_map(template, TARGET_LABELS)
    for key, value in labels.items():
        if not re.fullmatch(LABEL_VALUE, value):
            raise Refusal(
                f"in the annotation {TARGET_LABELS}, the value of {key} must be at most 63 letters, digits, "
                "'-', '_' and '.', with a letter or digit at each end"
            )
    return Metadata(labels, _read_map(template, TARGET_ANNOTATIONS))


def merged(template: TaggedObject, live: TaggedObject | None) -> Metadata:
    """What the template states, on top of what others have added to the live Secret."""
    stated = stated_by(template)
    labels, annotations = (live.labels, live.annotations) if live else ({}, {})
    copied = _read_copied(annotations)
    labels = _without(labels, *copied.labels) | stated.labels
    annotations = _without(annotations, FROM_TEMPLATE, *copied.annotations) | stated.annotations
    if stated.labels or stated.annotations:
        copied = _Copied(1, tuple(sorted(stated.labels)), tuple(sorted(stated.annotations)))
        annotations[FROM_TEMPLATE] = msgspec.json.encode(copied).decode()
    return Metadata(labels, annotations)


def _read_map(template: TaggedObject, annotation: str) -> dict[str, str]:
    stated = _parse(template.annotations.get(annotation, ""), annotation)
    if type(stated) is not dict:
        raise Refusal(f"the annotation {annotation} must be a JSON or YAML map, not {type_name(stated)}")
    for key, value in stated.items():
        if not re.fullmatch(QUALIFIED_NAME, key):
            raise Refusal(f"in the annotation {annotation}, {key[:80]!r} is not a key that Kubernetes allows")
        if key.startswith(_OUR_PREFIX):
            raise Refusal(f"the annotation {annotation} cannot set {key}, since {_OUR_PREFIX} is reserved")
        if type(value) is not str:
            raise Refusal(f"in the annotation {annotation}, {key} is {type_name(value)}; put it in quotes")
    return stated


def _parse(text: str, annotation: str) -> Json:
    if not text:
        return {}
    if len(text) > limits.ANNOTATION_BYTES:
        raise Refusal(f"the annotation {annotation} is longer than Kubernetes allows")
    try:
        documents = parse_documents(text, f"the annotation {annotation}")
    except InputError as error:
        raise Refusal(str(error)) from None
    if len(documents) > 1:
        raise Refusal(f"the annotation {annotation} must be one map, not {len(documents)} documents")
    return documents[0].value if documents else {}


def _read_copied(annotations: Mapping[str, str]) -> _Copied:
    try:
        return msgspec.json.decode(annotations[FROM_TEMPLATE], type=_Copied)
    except (KeyError, msgspec.DecodeError, RecursionError):
        return _Copied(1)


def _without(entries: Mapping[str, str], *keys: str) -> dict[str, str]:
    return {key: entries[key] for key in entries.keys() - keys}
