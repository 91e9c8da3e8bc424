"""Turning an edited target into an operation that is safe to queue more than once."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from kubegraft.patch.merge_diff import as_merge_patch, changes_between
from kubegraft.patch.pointer import escape
from kubegraft.values import ABSENT, Object, dig, dig_map, digest, same, with_value

RUNS_ANNOTATION = "kubegraft.io/triggers"
_RUNS_PATH = ("metadata", "annotations", RUNS_ANNOTATION)
_RUNS_KEPT = 100


class _Runs(msgspec.Struct):
    version: int
    # For a digest of each rule and trigger, the trigger's resourceVersion when the rule last ran.
    seen: dict[str, str]


class Run(NamedTuple):
    """One run of a rule whose edit would pile up or differ if it were made again."""

    rule: str
    trigger: Object
    # Editing such a target would set the rule off again, for ever, so each trigger gets one run only.
    target_is_trigger: bool

    @property
    def entry(self) -> tuple[str, str]:
        metadata = dig_map(self.trigger, "metadata")
        key = digest([self.rule, metadata.get("uid") or metadata.get("name")])
        return key, "" if self.target_is_trigger else str(metadata.get("resourceVersion", ""))


def _seen(target: Object) -> dict[str, str]:
    try:
        return msgspec.json.decode(dig(target, *_RUNS_PATH) or "", type=_Runs).seen
    except msgspec.DecodeError:
        return {}


def edited_safely(
    target: Object, edit: Callable[[Object], Object], this_run: Callable[[], Run], *, varies: bool
) -> Object:
    """The target with the edit. `varies` says that the edit uses the clock or chance.

    An edit that would change the target again on every run is made only once for each write of the trigger.
    """
    after = edit(target)
    if same(target, after) or (not varies and same(after, edit(after))):
        return after
    run = this_run()
    return target if run.entry in _seen(target).items() else _with_run(after, run)


def _with_run(target: Object, run: Run) -> Object:
    entries = [*(entry for entry in _seen(target).items() if entry[0] != run.entry[0]), run.entry]
    marked: Object = with_value(
        target, _RUNS_PATH, msgspec.json.encode(_Runs(1, dict(entries[-_RUNS_KEPT:]))).decode()
    )
    return marked


def operation_for(stored: Object, edited: Object, subresource: str) -> Object:
    """A patch of only what differs, so that it keeps what others have written to the target meanwhile.

    A list can only be replaced as a whole, so the patch first tests that the list is still as it was read.
    """
    metadata = stored["metadata"]
    address = {
        "apiVersion": stored["apiVersion"],
        "kind": stored["kind"],
        "namespace": metadata.get("namespace"),
        "name": metadata["name"],
        "subresource": subresource,
        "ignoreMissingObject": True,
    }
    address = {key: value for key, value in address.items() if value}
    changes = list(changes_between(stored, edited))
    if not any(type(before) is list for _, before, _ in changes):
        return {"operation": "MergePatch", **address, "mergePatch": as_merge_patch(changes)}
    steps: list[Object] = []
    for path, before, after in changes:
        pointer = "".join(f"/{escape(key)}" for key in path)
        if type(before) is list:
            steps.append({"op": "test", "path": pointer, "value": before})
        steps.append(
            {"op": "remove", "path": pointer}
            if after is ABSENT
            else {"op": "add", "path": pointer, "value": after}
        )
    return {"operation": "JSONPatch", **address, "jsonPatch": steps}
