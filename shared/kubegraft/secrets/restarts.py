"""Restart workloads once for each change of a generated Secret's data. Calls block.

The write that changes the data also annotates the Secret with RESTART_DUE, whose value names the change.
Each workload's pod template is then stamped with that name, and the annotation is removed last. So a crash
loses no restart, and a second try skips the workloads that have their stamp.

After a refused restart the annotation stays, and each sweep that can resolve the tags tries again. Until that
succeeds, a new workload that asks for restarts has no stamp, and so is restarted too.
"""

import time
from collections.abc import Iterator
from typing import Literal, NamedTuple

import msgspec

from kubegraft.clients.kubernetes.cluster import Cluster, backoff
from kubegraft.clients.kubernetes.discovery import ROLLING_WORKLOADS, Resource
from kubegraft.clients.kubernetes.errors import ApiError, UnavailableError
from kubegraft.clients.kubernetes.events import Event, record
from kubegraft.errors import TransientError
from kubegraft.secrets import reloader
from kubegraft.secrets.errors import Refusal
from kubegraft.secrets.marks import RESTART_DUE
from kubegraft.secrets.resources import SECRETS
from kubegraft.secrets.tagged_object import TaggedObject
from kubegraft.values import Object, dig

# On a pod template.
STAMPS = "kubegraft.io/secret-versions"

_ATTEMPTS = 6


class Stamps(msgspec.Struct):
    version: Literal[1]
    # By the name of a Secret, the last change that the workload was restarted for.
    secrets: dict[str, str]


class Outcome(NamedTuple):
    restarted: list[str]
    failures: list[str]


def due_change(template: TaggedObject, live: TaggedObject | None, wanted: TaggedObject) -> str | None:
    """The value that RESTART_DUE should have on the Secret, or None if no restart is due.

    It is the resourceVersion that the Secret had before its data changed.
    """
    if live and live.data != wanted.data:
        return live.resource_version
    if live and RESTART_DUE in live.annotations:
        return live.annotations[RESTART_DUE]
    # The template holds the annotation while its Secret is being deleted and created again.
    noted = template.annotations.get(RESTART_DUE)
    return None if live and live.resource_version == noted else noted


def read_stamps(workload: Object) -> dict[str, str]:
    """Anyone can write an annotation, so one that is unreadable counts as absent."""
    text = dig(workload, "spec", "template", "metadata", "annotations", STAMPS) or ""
    try:
        return msgspec.json.decode(text, type=Stamps).secrets
    except (msgspec.DecodeError, RecursionError):
        return {}


class Restarts:
    """The restarts that are due for one stored Secret."""

    def __init__(self, cluster: Cluster, secret: TaggedObject) -> None:
        self._cluster = cluster
        self._secret = secret
        self._change = secret.annotations[RESTART_DUE]

    def run(self) -> Outcome:
        """A workload that cannot be restarted holds up no other, and is tried again next time."""
        outcome = Outcome([], [])
        delays = []
        for resource, workload in self._workloads_to_restart(outcome.failures):
            name = f"{resource.kind} {workload['metadata']['name']}"
            try:
                if self._stamp(resource, workload):
                    outcome.restarted.append(name)
            except ApiError as error:
                outcome.failures.append(f"the {name} could not be restarted: {error}")
            except TransientError as error:
                # An error may be about this workload alone. With no answer at all, the rest would fail too.
                if isinstance(error, UnavailableError) and not error.code:
                    raise
                delays.append(f"the {name} could not be restarted yet: {error}")
        if delays:
            raise TransientError(delays[0])
        if not outcome.failures:
            self._mark_done()
        return outcome

    def _workloads_to_restart(self, failures: list[str]) -> Iterator[tuple[Resource, Object]]:
        """The workloads that ask to be restarted. A kind that cannot be listed is added to `failures`."""
        for resource in ROLLING_WORKLOADS:
            try:
                listed = self._cluster.objects(resource, self._secret.namespace)
                yield from ((resource, workload) for workload in listed if self._wants_restart(workload))
            except ApiError as error:
                failures.append(f"the {resource.kind}s to restart could not be listed: {error}")

    def _wants_restart(self, workload: Object) -> bool:
        try:
            return reloader.wants_restart(workload, self._secret)
        except Refusal as mistake:
            # It is the workload's mistake, and may have nothing to do with this Secret.
            record(self._cluster, workload, Event("Warning", "RestartFailed", str(mistake)))
            return False

    def _stamp(self, resource: Resource, listed: Object) -> bool:
        """Returns whether this call restarted the workload."""
        namespace, name = self._secret.namespace, listed["metadata"]["name"]
        workload: Object | None = listed
        for attempt in range(_ATTEMPTS):
            if workload is None or not self._lacks_stamp(workload):
                return False
            try:
                self._cluster.patch(resource, namespace, name, self._stamping_patch(workload))
                return True
            except ApiError as error:
                if error.code not in (404, 409):
                    raise
            time.sleep(backoff(attempt))
            workload = self._cluster.get(resource, namespace, name)
        raise TransientError("it kept changing")

    def _lacks_stamp(self, workload: Object) -> bool:
        if read_stamps(workload).get(self._secret.name) == self._change:
            return False
        # Another stamp may be that of a later change, which this one must not overwrite.
        latest = self._cluster.get(SECRETS, self._secret.namespace, self._secret.name)
        return bool(dig(latest, "metadata", "annotations", RESTART_DUE) == self._change)

    def _stamping_patch(self, workload: Object) -> Object:
        stamps = Stamps(1, read_stamps(workload) | {self._secret.name: self._change})
        text = msgspec.json.encode(stamps, order="deterministic").decode()
        return {
            "metadata": {"resourceVersion": workload["metadata"]["resourceVersion"]},
            "spec": {"template": {"metadata": {"annotations": {STAMPS: text}}}},
        }

    def _mark_done(self) -> None:
        secret = self._secret
        patch = {"metadata": {"resourceVersion": secret.resource_version, "annotations": {RESTART_DUE: None}}}
        try:
            self._cluster.patch(SECRETS, secret.namespace, secret.name, patch)
        except ApiError as error:
            # The Secret has changed meanwhile. Its writer was either another run of `reconcile`, which
            # finishes the work, or someone whose write has caused a hint.
            if error.code not in (404, 409):
                raise
