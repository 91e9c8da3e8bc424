"""One mutator, checked and compiled."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kubegraft.documents.document import Document
from kubegraft.documents.validate import parse
from kubegraft.frontends.gatekeeper import setters
from kubegraft.frontends.gatekeeper.location import ListItem, Location, parse_location
from kubegraft.frontends.gatekeeper.match import Matcher, compile_match
from kubegraft.frontends.gatekeeper.spec import (
    AssignSpec,
    Envelope,
    ImageSpec,
    MetadataSpec,
    PathTest,
    SetSpec,
    Spec,
)
from kubegraft.frontends.gatekeeper.walk import Walk
from kubegraft.rules.model import Context
from kubegraft.values import Json, Object

_NAME = re.compile(r"[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?")


class Constant(NamedTuple):
    """The value that a mutator writes at its location, and where it stands in the mutator."""

    value: Json
    document: Document


class _Edit(NamedTuple):
    spec: Spec
    walk: Walk
    # What it expects at the end of its location, such as "a set". An Assign expects nothing in particular.
    shape_of_end: str | None = None
    constant: Constant | None = None


@dataclass(frozen=True)
class Mutator:
    # With its kind, as in Assign.pull-always. Sorting by this name gives the order that Gatekeeper runs in.
    # It is sorted as plain text, so policy-10 runs before policy-9.
    name: str
    document: Document
    spec: Spec
    matcher: Matcher
    walk: Walk
    shape_of_end: str | None
    constant: Constant | None

    def edit(self, subject: Object, context: Context) -> Object:
        edited: Object = self.walk.edit(subject, context.request)
        return edited


def compile_mutator(document: Document, exempt_namespaces: Sequence[str]) -> Mutator:
    envelope = parse(document, Envelope)
    name = envelope.metadata.get("name")
    if type(name) is not str or not _NAME.fullmatch(name):
        cause = "expected a name of at most 63 lower-case letters, digits, dots and hyphens"
        raise document.error(("metadata", "name"), cause)
    spec, walk, shape_of_end, constant = _KINDS[envelope.kind](document.at("spec"))
    matcher = compile_match(spec, walk.location, exempt_namespaces, document.at("spec"))
    return Mutator(f"{envelope.kind}.{name}", document, spec, matcher, walk, shape_of_end, constant)


def _assign(document: Document) -> _Edit:
    spec = parse(document, AssignSpec)
    assignment, written = spec.parameters.assign, document.at("parameters", "assign")
    location = _location(document, may_end_in_item=not assignment.from_metadata)
    _refuse_edit_of_key(location, document)
    tests = _path_tests(spec.parameters.path_tests, location, document)
    walk = Walk(location, tests, setters.assigning(assignment, location, written))
    return _Edit(spec, walk, constant=Constant(assignment.value, written.at("value")))


def _assign_metadata(document: Document) -> _Edit:
    spec = parse(document, MetadataSpec)
    assignment, written = spec.parameters.assign, document.at("parameters", "assign")
    with document.at("location").locating():
        location = parse_location(spec.location)
    match location:
        case ("metadata", "labels" | "annotations", str()):
            setter = setters.assigning(assignment, location, written)
        case _:
            cause = "expected metadata.labels.KEY or metadata.annotations.KEY; quote a key that has a dot"
            raise document.error(("location",), cause)
    if not assignment.from_metadata and type(assignment.value) is not str:
        raise written.error(("value",), "expected a string; quote it")
    # It never changes a key that exists.
    return _Edit(spec, Walk(location, {len(location) - 1: False}, setter))


def _modify_set(document: Document) -> _Edit:
    spec = parse(document, SetSpec)
    location = _location(document, may_end_in_item=False)
    tests = _path_tests(spec.parameters.path_tests, location, document)
    walk = Walk(location, tests, setters.modifying_set(spec.parameters, location))
    values = Constant(spec.parameters.values.from_list, document.at("parameters", "values", "fromList"))
    return _Edit(spec, walk, "a set", values)


def _assign_image(document: Document) -> _Edit:
    spec = parse(document, ImageSpec)
    location = _location(document, may_end_in_item=False)
    _refuse_edit_of_key(location, document)
    tests = _path_tests(spec.parameters.path_tests, location, document)
    setter = setters.assigning_image(spec.parameters, location, document.at("parameters"))
    return _Edit(spec, Walk(location, tests, setter), "a string", Constant("", document.at("location")))


# Each gets the field `spec`.
_KINDS: dict[str, Callable[[Document], _Edit]] = {
    "Assign": _assign,
    "AssignMetadata": _assign_metadata,
    "ModifySet": _modify_set,
    "AssignImage": _assign_image,
}


def _location(spec: Document, *, may_end_in_item: bool) -> Location:
    written = spec.at("location")
    with written.locating():
        location = parse_location(written.value)
    last = location[-1]
    if location[0] == "metadata":
        raise written.error((), "only an AssignMetadata may edit metadata")
    if isinstance(last, ListItem) and last.value is None:
        raise written.error((), "it cannot end in a glob")
    if isinstance(last, ListItem) and not may_end_in_item:
        raise written.error((), "only an Assign with a value may end in an item of a list")
    return location


def _refuse_edit_of_key(location: Location, spec: Document) -> None:
    match location:
        case (*_, ListItem(key), last) if last == key:
            raise spec.error(("location",), f"it cannot change {key}, by which it finds the item")


def _path_tests(tests: Sequence[PathTest], location: Location, spec: Document) -> dict[int, bool]:
    """By the position of a step in the location, whether it has to exist."""
    must_exist: dict[int, bool] = {}
    for index, test in enumerate(tests):
        written = spec.at("parameters", "pathTests", index, "subPath")
        with written.locating():
            prefix = parse_location(test.sub_path)
        if location[: len(prefix)] != prefix:
            raise written.error((), "it is not a prefix of the location")
        wanted = test.condition == "MustExist"
        if must_exist.setdefault(len(prefix) - 1, wanted) != wanted:
            raise written.error((), "it has both MustExist and MustNotExist")
        from_the_top = [must_exist[depth] for depth in sorted(must_exist)]
        if from_the_top != sorted(from_the_top, reverse=True):
            raise written.error((), "nothing can exist below a subPath that must not exist")
    return must_exist
