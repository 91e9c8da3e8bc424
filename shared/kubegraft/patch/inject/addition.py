"""Bringing a pod to hold an injection, with no edit where it already does."""

import posixpath
from collections.abc import Collection

import msgspec

from kubegraft import limits
from kubegraft.budget import check_time, count_built
from kubegraft.errors import EditError
from kubegraft.kube.server_defaults import equivalent, token_mounts
from kubegraft.patch.inject.model import CONTAINER_LISTS, Plan
from kubegraft.patch.inject.recognition import is_copied, is_debug_copy, runs_nothing_else
from kubegraft.patch.inject.sidecars import Sidecars
from kubegraft.patch.inject.status import KEYS, MARKS, StatusEntry, marks_of, with_metadata, with_status
from kubegraft.values import Object, dig_map, dig_maps

_NOUNS = {
    "initContainers": "init container",
    "containers": "container",
    "volumes": "volume",
    "volumeMounts": "mount path",
}


class CollisionError(EditError):
    """The pod uses a name or a mount path of the injection for something else."""


def add_injection(
    pod: Object,
    plan: Plan,
    records: dict[str, StatusEntry],
    sidecars: Sidecars,
    *,
    arrived: Object,
) -> Object:
    """`records` is the pod's status, which holds either this very plan or nothing under its name.

    `arrived` is the object before any rule ran, which shows whether it is a debug copy.
    """
    addition = _Addition(plan, records, sidecars, arrived)
    spec = addition.attach_to_containers(pod["spec"])
    spec = addition.add_to_pod(spec)
    spec = addition.put_ahead(spec)
    if spec is not pod["spec"]:
        pod = {**pod, "spec": spec}
    return _recorded(addition.fill_metadata(pod), records, plan, addition.record)


def attach_and_order(pod: Object, plan: Plan, records: dict[str, StatusEntry], sidecars: Sidecars) -> Object:
    """Just the mounts, the variables and the order, for a pod that holds the rest of the injection."""
    addition = _Addition(plan, records, sidecars, arrived={})
    spec = addition.put_ahead(addition.attach_to_containers(pod["spec"]))
    if spec is pod["spec"]:
        return pod
    record = msgspec.structs.replace(records[plan.name], attached=addition.record.attached)
    return _recorded({**pod, "spec": spec}, records, plan, record)


def _recorded(pod: Object, records: dict[str, StatusEntry], plan: Plan, record: StatusEntry) -> Object:
    return pod if record == records.get(plan.name) else with_status(pod, records | {plan.name: record})


class _Addition:
    def __init__(
        self, plan: Plan, records: dict[str, StatusEntry], sidecars: Sidecars, arrived: Object
    ) -> None:
        self._arrived = arrived
        self._plan = plan
        self._earlier = records.get(plan.name) or StatusEntry(1, plan.digest)
        self._sidecars = sidecars
        self._injected_by = {
            container: name
            for name, record in records.items()
            if name != plan.name
            for field in CONTAINER_LISTS
            for container in record.added.get(field, ())
        }
        self.record = StatusEntry(1, plan.digest)

    def attach_to_containers(self, spec: Object) -> Object:
        plan = self._plan
        # A name may not be in both lists of containers.
        for field, other in (("initContainers", "containers"), ("containers", "initContainers")):
            old = _items(spec, field)
            if plan.keys[other] and (taken := plan.keys[other].intersection(_keys(old, "name"))):
                raise _collision(field, min(taken), "the pod")
            count_built(plan.bytes_per_container * len(old))
            attached = [self._attach(container) for container in old] if plan.marks else old
            if attached != old:
                spec = {**spec, field: attached}
        return spec

    def add_to_pod(self, spec: Object) -> Object:
        plan = self._plan
        for field in plan.pod_fields:
            spec, ours = self._fill(spec, field, self._earlier.added.get(field, ()))
            if ours:
                self.record.added[field] = [item["name"] for item in ours]
        return spec

    def put_ahead(self, spec: Object) -> Object:
        """Keep a required container from being put behind those that it has to run before."""
        if not self._plan.is_required:
            return spec
        for field in self._plan.pod_fields:
            if self._plan.goes_first[field]:
                spec = self._ahead_of_own(spec, field)
        return spec

    def fill_metadata(self, pod: Object) -> Object:
        for field, values in self._plan.maps.items():
            if values:
                present, earlier = dig_map(pod, "metadata", field), self._earlier.replaced.get(field, {})
                before = {key: present.get(key) for key, value in values.items() if present.get(key) != value}
                if replaced := before | {key: value for key, value in earlier.items() if key in values}:
                    self.record.replaced[field] = replaced
                pod = with_metadata(pod, field, dict(values))
        return pod

    def _is_own(self, container: Object) -> bool:
        """Whether a container is the pod's own. A required injection does not trust the status alone."""
        name = str(container.get("name"))
        if name in self._injected_by:
            return self._plan.is_required and not self._sidecars.declaration_of(
                self._injected_by[name], container
            )
        return name not in self._plan.container_names

    def _may_be_posing(self, container: Object) -> bool:
        """Whether another rule's sidecar differs enough from its declaration to run a user's own code.

        A user could otherwise escape a required mount by passing a container off as that sidecar.
        """
        name = str(container.get("name"))
        if not (self._plan.is_required and name in self._injected_by):
            return False
        declared = self._sidecars.declaration_of(self._injected_by[name], container) or {}
        # Where its own rule gives it a mount at one of our paths, that rule decides.
        if self._plan.keys["volumeMounts"].intersection(
            _keys(dig_maps(declared, "volumeMounts"), "mountPath")
        ):
            return False
        return not runs_nothing_else(self._sidecars.before_images_steps(container, declared), declared)

    def _attach(self, container: Object) -> Object:
        name, is_own = str(container.get("name")), self._is_own(container)
        for field, marks in self._plan.marks.items():
            claimed = self._earlier.attached.get(field, {}).get(name, {})
            # Posing as a sidecar gains nothing for variables, since a user's own variable wins anyway.
            if is_own or (field == "volumeMounts" and self._may_be_posing(container)):
                if field == "volumeMounts" and self._plan.is_required:
                    self._refuse_other_spellings(container)
                container, ours = self._fill(container, field, claimed)
                claimed = marks if len(ours) == len(marks) else marks_of(field, ours)
            elif name not in self._injected_by:
                continue
            if claimed:
                self.record.attached.setdefault(field, {})[name] = claimed
        return container

    def _refuse_other_spellings(self, container: Object) -> None:
        """Refuse /certs/ beside our /certs. The API server allows both, but on the node they are one path."""
        wanted = self._plan.keys["volumeMounts"]
        places = {_normal_path(path) for path in wanted}
        for path in _keys(_items(container, "volumeMounts"), "mountPath"):
            if path not in wanted and _normal_path(path) in places:
                raise _collision("volumeMounts", path, f"container {container.get('name')!r}")

    def _fill(self, parent: Object, field: str, claimed: Collection[str]) -> tuple[Object, list[Object]]:
        """The parent with the plan's items in one of its lists, and those of them that are ours."""
        plan, old = self._plan, _items(parent, field)
        items, missing, ours = old, plan.lists[field], plan.lists[field]
        if old and not plan.keys[field].isdisjoint(_keys(old, KEYS[field])):
            items, missing, ours = self._reconcile(old, field, claimed, parent)
        if missing:
            items = missing + items if plan.goes_first[field] else items + missing
        return parent if items is old else {**parent, field: items}, ours

    def _reconcile(
        self, items: list[Object], field: str, claimed: Collection[str], parent: Object
    ) -> tuple[list[Object], list[Object], list[Object]]:
        """For a list that holds some of the plan's keys: the list, what it lacks, and what is ours."""
        key, missing, ours = KEYS[field], [], []
        present = dict(zip(_keys(items, key), items, strict=True))
        for wanted in self._plan.lists[field]:
            check_time()
            found = present.get(wanted[key])
            if found is None:
                missing.append(wanted)
            elif wanted[key] not in claimed:
                # The user's own variable wins, and an identical item stays the user's.
                if field == "env" or equivalent(found, wanted):
                    continue
                if field not in CONTAINER_LISTS or not self._is_copied(found, wanted):
                    owner = f"container {parent.get('name')!r}" if field in MARKS else "the pod"
                    raise _collision(field, wanted[key], owner)
            if found and self._plan.is_required and field != "env" and not equivalent(found, wanted):
                items = [_restored(found, wanted) if item is found else item for item in items]
            ours.append(wanted)
        return items, missing, ours

    def _is_copied(self, found: Object, wanted: Object) -> bool:
        as_injected = self._sidecars.before_images_steps(found, wanted)
        return is_copied(as_injected, wanted, in_debug_copy=is_debug_copy(self._arrived))

    def _ahead_of_own(self, spec: Object, field: str) -> Object:
        places = {str(item.get("name")): index for index, item in enumerate(_items(spec, field))}
        ours = [places[wanted["name"]] for wanted in self._plan.lists[field] if wanted["name"] in places]
        if not ours or (ours == sorted(ours) and not any(map(self._is_own, spec[field][: ours[-1]]))):
            return spec
        rest = [item for item in spec[field] if str(item.get("name")) not in self._plan.keys[field]]
        return {**spec, field: [spec[field][index] for index in ours] + rest}


def _items(parent: Object, field: str) -> list[Object]:
    items = parent.get(field)
    if not items:
        return []
    if type(items) is not list or set(map(type, items)) != {dict}:
        raise EditError(f"{field} is not a list of maps")
    if len(items) > limits.LOOP_ITERATIONS:
        raise EditError(f"{field} has more than {limits.LOOP_ITERATIONS:,} items")
    return items


def _keys(items: list[Object], key: str) -> list[str]:
    return [str(item.get(key)) for item in items]


def _normal_path(path: str) -> str:
    return posixpath.normpath(f"/{path.lstrip('/')}")


def _restored(found: Object, wanted: Object) -> Object:
    """The item as it is declared, with the service account's mount if the API server has added that.

    A digest that the request brings for a sidecar could be a user's choice, so it is not kept either.
    """
    token = token_mounts(found, wanted)
    return {**wanted, "volumeMounts": [*dig_maps(wanted, "volumeMounts"), *token]} if token else wanted


def _collision(field: str, key: str, owner: str) -> CollisionError:
    return CollisionError(f"cannot inject: {owner} already has its own {_NOUNS[field]} {key!r}")
