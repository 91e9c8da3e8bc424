"""From documents to operations, with every problem of the batch reported at once."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import get_args

import msgspec

from kubegraft.clients.kubernetes.discovery import is_segment
from kubegraft.documents.document import Document
from kubegraft.documents.read import files_in, flatten, parse_documents, read_documents
from kubegraft.documents.validate import Strict, parse
from kubegraft.errors import InputError, suggest
from kubegraft.operations import jq_filter
from kubegraft.operations.model import Create, Operation
from kubegraft.patch.json_patch.parse import json_patch_problems
from kubegraft.values import Json, Object, type_name

_TYPES: dict[str, type[Operation]] = {kind.__name__: kind for kind in get_args(Operation)}
_FIELDS = {kind: msgspec.structs.fields(kind) for kind in _TYPES.values()}
_NAME_LENGTH = 1024
# A patch given as the string "{}" or "[]" is accepted, but an empty map or list is not. These patches change
# nothing either, and are still accepted when the queued batch is parsed again.
_NO_OP_MERGE_PATCH: Json = {"metadata": {}}
_NO_OP_JSON_PATCH: Json = [{"op": "move", "from": "/kind", "path": "/kind"}]


class _Written(Strict, frozen=True):
    """Every known field. As in shell-operator, an operation ignores those it has no use for."""

    operation: str | None = None
    api_version: str | None = None
    kind: str | None = None
    namespace: str | None = None
    name: str | None = None
    subresource: str | None = None
    object: Object | str | None = None
    jq_filter: str | None = None
    merge_patch: Object | str | None = None
    json_patch: list[Json] | str | None = None
    prune: bool | None = None
    ignore_missing_object: bool | None = None
    ignore_hook_error: bool | None = None


class _Metadata(msgspec.Struct, rename="camel"):
    name: str | None = None
    generate_name: str | None = None
    namespace: str | None = None
    annotations: Object | None = None


class _Header(msgspec.Struct, rename="camel"):
    kind: str
    metadata: _Metadata
    api_version: str | None = None


def read_operations(paths: Iterable[str]) -> list[Operation]:
    """One batch from files, folders and `-`."""
    files = [file for path in paths for file in files_in(path)]
    return parse_operations(document for file in files for document in read_documents(file))


def parse_operations(documents: Iterable[Document], *, compile_jq: bool = True) -> list[Operation]:
    """The operations, or an InputError with all that is wrong with any of them."""
    readers = _READERS if compile_jq else _READERS | {"jqFilter": _as_written}
    operations = []
    problems: list[str] = []
    for document in flatten(documents):
        try:
            operations.append(_operation(document, readers))
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*dict.fromkeys(problems))
    return operations


def _operation(document: Document, readers: dict[str, Callable[[Document], Json]]) -> Operation:
    if type(document.value) is not dict:
        raise document.error((), f"expected an operation, which is a map, not {type_name(document.value)}")
    problems = list(_shape_problems(document))
    name = document.value.get("operation")
    if type(name) is not str or name not in _TYPES:
        cause = "is required" if name is None else f"cannot be {str(name)[:100]!r}"
        raise InputError(*problems, document.problem((), f"operation {cause}; {suggest(str(name), _TYPES)}"))
    values = {}
    for field in _FIELDS[_TYPES[name]]:
        given = document.value.get(field.encode_name)
        if given is None or given == "":
            if field.required:
                problems.append(document.problem((), f"{name} needs {field.encode_name}"))
        elif not problems or _is_well_shaped(field.encode_name, given):
            read = readers.get(field.encode_name, _as_written)
            try:
                values[field.name] = read(document.at(field.encode_name))
            except InputError as error:
                problems += error.problems
    if "object" in values and _TYPES[name] is not Create and not values["object"]["metadata"].get("name"):
        problems.append(document.problem(("object", "metadata"), f"{name} needs a name, not a generateName"))
    if problems:
        raise InputError(*problems)
    return _TYPES[name](**values)


def _shape_problems(document: Document) -> Iterator[str]:
    try:
        parse(document, _Written)
    except InputError as error:
        yield from error.problems


def _is_well_shaped(field: str, value: Json) -> bool:
    return not any(_shape_problems(Document({field: value}, "")))


def _as_written(field: Document) -> Json:
    return field.value


def _segment(field: Document) -> str:
    text: str = field.value
    if not is_segment(text):
        raise field.error((), "cannot be . or .., nor contain / or %")
    if len(text) > _NAME_LENGTH:
        raise field.error((), f"is longer than {_NAME_LENGTH:,} characters")
    return text


def _subresource(field: Document) -> str:
    return _segment(replace(field, value=field.value.removeprefix("/")))


def _api_version(field: Document) -> str:
    parts = field.value.split("/", 1)
    if not all(map(is_segment, parts)) or len(field.value) > _NAME_LENGTH:
        raise field.error((), "expected VERSION or GROUP/VERSION")
    return str(field.value)


def _structured(field: Document, shape: type, no_change: Json = None) -> Document:
    """A payload may be given as a string of YAML or JSON, and there a patch may be empty."""
    if type(field.value) is str:
        try:
            # A batch may hold thousands of strings, so each gets an allowance for aliases by its size.
            inner = parse_documents(field.value, "in the string, line", alias_limit=len(field.value))
        except InputError as error:
            raise field.error((), str(error).replace("line:", "line ", 1)) from None
        if len(inner) != 1:
            raise field.error((), f"the string must hold one document, not {len(inner)}")
        value = inner[0].value
        if no_change and value == shape():
            value = no_change
        field = replace(field, value=value)
    if type(field.value) is not shape:
        raise field.error((), f"expected {type_name(shape())}, not {type_name(field.value)}")
    if not field.value:
        raise field.error((), "must not be empty")
    return field


def _object(field: Document) -> Json:
    field = _structured(field, dict)
    header = parse(field, _Header)
    if not (header.metadata.name or header.metadata.generate_name):
        raise field.error(("metadata",), "name is required")
    _segment(field.at("kind"))
    if header.api_version:
        _api_version(field.at("apiVersion"))
    for key in ("name", "generateName", "namespace"):
        if field.value["metadata"].get(key):
            _segment(field.at("metadata", key))
    return field.value


def _json_patch(field: Document) -> Json:
    """Every item is checked. shell-operator checks only the first, and demands a `value` of it."""
    field = _structured(field, list, _NO_OP_JSON_PATCH)
    if problems := [field.problem(fault.path, fault.cause) for fault in json_patch_problems(field.value)]:
        raise InputError(*problems)
    return field.value


def _jq_filter(field: Document) -> Json:
    if fault := jq_filter.fault_in(field.value):
        raise field.error((), fault)
    return field.value


_READERS: dict[str, Callable[[Document], Json]] = {
    "apiVersion": _api_version,
    "kind": _segment,
    "namespace": _segment,
    "name": _segment,
    "subresource": _subresource,
    "object": _object,
    "mergePatch": lambda field: _structured(field, dict, _NO_OP_MERGE_PATCH).value,
    "jsonPatch": _json_patch,
    "jqFilter": _jq_filter,
}
