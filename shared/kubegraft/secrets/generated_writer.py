"""The writes that bring a generated Secret in line with its template. Calls block."""

from typing import NamedTuple

from kubegraft.clients.kubernetes.cluster import Cluster
from kubegraft.clients.kubernetes.errors import ApiError
from kubegraft.clients.kubernetes.events import Event
from kubegraft.secrets import generated, ownership
from kubegraft.secrets.access import Access
from kubegraft.secrets.fetcher import Fetcher
from kubegraft.secrets.marks import RESTART_DUE
from kubegraft.secrets.resources import RESOURCES, SECRETS, delete, read, tagged_object_of
from kubegraft.secrets.restarts import Restarts, due_change
from kubegraft.secrets.tagged_object import TaggedObject, tags_in, with_entry
from kubegraft.values import Object

LOOKUP_SECONDS = 15


class Progress(NamedTuple):
    """A Secret or ConfigMap as it is stored and as it has yet to be written, with the Events to record."""

    stored: Object
    wanted: Object
    events: list[Event]


class GeneratedSecretWriter:
    def __init__(self, cluster: Cluster, access: Access, fetcher: Fetcher, *, restarts: bool) -> None:
        self._cluster = cluster
        self._access = access
        self._fetcher = fetcher
        self._restarts = restarts

    def generate(self, template: TaggedObject) -> Progress:
        live, secret, warnings = self._plan(template)
        stored, events = template.object, []
        if live and generated.is_current(live, secret):
            secret = live
        else:
            if live and generated.must_recreate(live, secret):
                stored = self._delete_to_recreate(template, live, secret)
                written = self._cluster.create(SECRETS, generated.without_history(secret))
            else:
                written = (self._cluster.replace if live else self._cluster.create)(SECRETS, secret.object)
            secret = self._without_needless_restart(live, tagged_object_of(written))
            message = f"Wrote the Secret {secret.name} (resourceVersion {secret.resource_version})"
            events.append(Event("Normal", "SecretGenerated", message))
        if RESTART_DUE in secret.annotations:
            events += self._restart_workloads(secret)
        events += tag_kept(warnings)
        # If the template's RESTART_DUE names this very version, another run of `reconcile` is about to delete
        # the Secret and create it again, and still needs the annotation.
        if template.annotations.get(RESTART_DUE) == secret.resource_version:
            return Progress(stored, stored, events)
        return Progress(stored, with_entry(stored, "annotations", RESTART_DUE, None), events)

    def _plan(self, template: TaggedObject) -> tuple[TaggedObject | None, TaggedObject, list[str]]:
        """The Secret as it is and as it should be, and the warnings about its tags."""
        keys = generated.checked_keys(template, self._access)
        live = read(self._cluster, "Secret", template.namespace, generated.name_of(template))
        claimed = live and ownership.claimed(self._cluster, template, live)
        # Cached values are good enough to see that the Secret is current. Only fresh ones are written, since
        # the Secret may hold newer values than the cache.
        for fresh in (False, True) if live else (True,):
            values = self._fetcher.fetch_blocking(tags_in(keys), LOOKUP_SECONDS, fresh=fresh)
            secret, warnings = generated.generate(template, keys, values, claimed)
            change = due_change(template, live, tagged_object_of(secret)) if self._restarts else None
            wanted = tagged_object_of(with_entry(secret, "annotations", RESTART_DUE, change))
            if live and generated.is_current(live, wanted):
                break
        return live, wanted, warnings

    def _delete_to_recreate(
        self, template: TaggedObject, live: TaggedObject, successor: TaggedObject
    ) -> Object:
        """Delete a Secret that cannot be updated. Returns the template as it is stored now."""
        # Delete nothing until the successor is known to be valid. The server checks for a taken name last,
        # so AlreadyExists means that everything else has passed.
        try:
            self._cluster.using(dry_run=True).create(SECRETS, generated.without_history(successor))
        except ApiError as error:
            if error.reason != "AlreadyExists":
                raise
        # Until the successor exists, only the template can remember that restarts are due.
        stored = template.object
        noted = with_entry(stored, "annotations", RESTART_DUE, successor.annotations.get(RESTART_DUE))
        if noted != stored:
            stored = self._cluster.replace(RESOURCES[template.kind], noted)
        delete(self._cluster, live)
        return stored

    def _without_needless_restart(self, before: TaggedObject | None, after: TaggedObject) -> TaggedObject:
        """Take back RESTART_DUE if the write left the data as it was.

        That happens if another webhook edits the data of each write. Every sweep would then cause restarts.
        """
        if (
            before
            and before.data == after.data
            and after.annotations.get(RESTART_DUE) == before.resource_version
        ):
            undone = with_entry(after.object, "annotations", RESTART_DUE, before.annotations.get(RESTART_DUE))
            return tagged_object_of(self._cluster.replace(SECRETS, undone))
        return after

    def _restart_workloads(self, secret: TaggedObject) -> list[Event]:
        restarted, failures = Restarts(self._cluster, secret).run()
        change = f"{secret.name} changed after resourceVersion {secret.annotations[RESTART_DUE]}"
        message = f"The Secret {change}. Restarted {', '.join(restarted)}"
        events = [Event("Normal", "WorkloadsRestarted", message)] if restarted else []
        return events + [Event("Warning", "RestartFailed", failure) for failure in failures[:1]]


def tag_kept(warnings: list[str]) -> list[Event]:
    return [Event("Warning", "TagKept", warning) for warning in warnings[:1]]
