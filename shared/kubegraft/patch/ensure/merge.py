"""The merge: read the field table and change a live object towards a required one."""

import copy
import operator
from dataclasses import dataclass

from kubegraft.budget import BYTES_PER_COLLECTION, count_built
from kubegraft.errors import EditError
from kubegraft.patch.ensure.canonical import canonical, canonical_field, canonical_item, canonical_or_default
from kubegraft.patch.ensure.model import IF_PRESENT, MERGE, UNKNOWN, Action, Field, Path, Shape, Strategy
from kubegraft.patch.ensure.pairing import pair
from kubegraft.patch.ensure.required import read_required
from kubegraft.values import Json, Object, dig, field_path

CREATE_ONLY = ("kubegraft.io/create-only", "release.openshift.io/create-only")


@dataclass(frozen=True)
class Ensured:
    object: Object
    # Paths only: they reach logs and records, and the object may be a Secret.
    fields: tuple[str, ...] = ()

    @property
    def changed(self) -> bool:
        return bool(self.fields)


def ensure(live: Object, required: Object, *, prune: bool = False, schema: Object | None = None) -> Ensured:
    """Merge `required` into `live`, altering neither.

    The result shares its untouched subtrees with `live`, and is `live` itself when nothing changed.
    `schema` is the OpenAPI schema of a custom resource, which gives its defaults and list keys.
    Values are not validated against the kind's schema, which is left to the API server.
    """
    # The tables are a fifth of what `mutate` would import at start, and most rules never need them.
    from kubegraft.patch.ensure.tables.kinds import shape_of

    for name in ("kind", "apiVersion"):
        if live.get(name) and required.get(name) and live[name] != required[name]:
            raise EditError(f"the required object's {name} is {required[name]!r}, not {live[name]!r}")
    shape = shape_of(live, schema)
    wanted = read_required(required, shape)
    if any(dig(wanted, "metadata", "annotations", name) == "true" for name in CREATE_ONLY):
        return Ensured(live)
    merge = _Merge(prune)
    result = merge.mapping(live, wanted, shape, ())
    return Ensured(result, tuple(dict.fromkeys(map(field_path, merge.changes))))


class _Merge:
    """One walk over both objects. Each method returns its live argument when it has nothing to change."""

    def __init__(self, prune: bool) -> None:
        self.prune = prune
        self.changes: list[Path] = []

    def mapping(self, live: Object, required: Object, shape: Shape, path: Path) -> Object:
        count_built(BYTES_PER_COLLECTION)
        if shape.normalize:
            required = shape.normalize(live, required)
        edits: Object = {}
        for name in required | live:
            if name in required:
                value = self._stated_field(live.get(name), required, name, shape, (*path, name))
            else:
                value = self._unstated_field(live[name], required, name, shape, (*path, name))
            if value is not live.get(name):
                edits[name] = value
        if not edits:
            return live
        removed = {name for name, value in edits.items() if value is None}
        return {name: value for name, value in (live | edits).items() if name not in removed}

    def _stated_field(self, old: Json, required: Object, name: str, shape: Shape, path: Path) -> Json:
        field, new = shape.field(name), required[name]
        action = self._strategy(field, new).action
        if action is Action.IGNORE or (action is Action.SET_UNLESS_BLANK and not new):
            return old
        if old is None:
            return None if _says_nothing(new, field, required) else self._change(path, new)
        if action is Action.DESCEND and isinstance(old, dict) and isinstance(new, dict):
            return self.mapping(old, new, field.shape or UNKNOWN, path)
        if action in (Action.REPLACE_ITEMS, Action.MERGE_ITEMS) and isinstance(old, list):
            return self._items(old, new, field, path)
        if canonical_or_default(required, old, field) == canonical_or_default(required, new, field):
            return old
        return self._change(path, new)

    def _unstated_field(self, old: Json, required: Object, name: str, shape: Shape, path: Path) -> Json:
        field = shape.field(name)
        displaced = _is_displaced(field, required, shape)
        if not (displaced or self._strategy(field, old).clears):
            return old
        default = None if displaced else field.default_in(required)
        if canonical(old, field) in (None, canonical(default, field)):
            return old
        return self._change(path, copy.deepcopy(default) or None)

    def _items(self, live: list[Json], required: list[Json], field: Field, path: Path) -> list[Json]:
        strategy = self._strategy(field, required)
        pairing = pair(live, required, field)
        dropped = pairing.conflicts | pairing.duplicates if self.prune else pairing.conflicts
        result: list[Json] = []
        # For each item of `result`, its place in the required list. Those that are not stated go last.
        stated_places: list[int] = []
        for index, item in enumerate(live):
            if index in pairing.partners:
                partner = required[pairing.partners[index]]
                result.append(self._item(item, partner, field, strategy, (*path, len(result))))
                stated_places.append(pairing.partners[index])
            elif strategy.drops_extras or index in dropped:
                self.changes.append(path)
            else:
                result.append(item)
                stated_places.append(len(required))
        for index in pairing.new:
            result.append(self._change((*path, len(result)), required[index]))
        stated_places += pairing.new
        if field.is_ordered and stated_places != sorted(stated_places):
            self.changes.append(path)
            result = [result[at] for at in sorted(range(len(result)), key=stated_places.__getitem__)]
        return live if len(result) == len(live) and all(map(operator.is_, result, live)) else result

    def _item(self, old: Json, new: Json, field: Field, strategy: Strategy, path: Path) -> Json:
        shape = field.shape or UNKNOWN
        if strategy.action is Action.MERGE_ITEMS and isinstance(old, dict) and isinstance(new, dict):
            return self.mapping(old, new, shape, path)
        return old if canonical_item(old, shape) == canonical_item(new, shape) else self._change(path, new)

    def _strategy(self, field: Field, value: Json) -> Strategy:
        if self.prune and field.pruning:
            return field.pruning
        return field.strategy or (MERGE if isinstance(value, dict) else IF_PRESENT)

    def _change(self, path: Path, value: Json) -> Json:
        self.changes.append(path)
        return value


def _says_nothing(value: Json, field: Field, parent: Object) -> bool:
    """Tell whether stating this value is the same as leaving the field out."""
    form, default = canonical(value, field), field.default_in(parent)
    # A default that is not empty is still worth writing, since the live object does not have it yet.
    return form is None or (not default and form == canonical(default, field))


def _is_displaced(field: Field, required: Object, shape: Shape) -> bool:
    """Tell whether the required mapping chose an alternative to this unstated field."""
    if field.only_if:
        sibling, value = field.only_if
        return required.get(sibling) not in (None, "", value)
    return field.one_of is not None and any(
        shape.field(name).one_of == field.one_of and canonical_field(required, name, shape) is not None
        for name in required
    )
