"""The state of each secret template and pending object in a cluster, without any value. Calls block."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from kubegraft.clients.kubernetes.cluster import Cluster
from kubegraft.clients.kubernetes.errors import ApiError
from kubegraft.errors import PermanentError
from kubegraft.secrets.errors import Refusal
from kubegraft.secrets.marks import PROBLEM, RESTART_DUE, ROLE, TARGET
from kubegraft.secrets.resources import RESOURCES, tagged_object_of
from kubegraft.secrets.tagged_object import TaggedObject

# Small, since each Secret on a page may be a megabyte.
_PAGE_SIZE = 100

State = Literal["generated", "restarting", "pending", "failing"]


class Status(NamedTuple):
    namespace: str
    kind: str
    name: str
    # None if it is not a template.
    target: str | None
    state: State
    problem: str | None
    secrets: list[str]


def statuses(cluster: Cluster, namespace: str | None) -> list[Status]:
    """In the order of their namespaces, kinds and names."""
    found: dict[str, Status] = {}
    # The state of each generated Secret, by the uid of its template and its own name.
    generated_states: dict[tuple[str, str | None], State] = {}
    for tagged in _labelled_objects(cluster, namespace):
        if tagged.is_generated:
            if owner := tagged.controller:
                state: State = "restarting" if RESTART_DUE in tagged.annotations else "generated"
                generated_states[owner.uid, tagged.name] = state
        elif tagged.is_template or tagged.marks.pending:
            found[tagged.uid] = _status_of(tagged)
    for uid, status in found.items():
        if status.target and not status.problem:
            found[uid] = status._replace(state=generated_states.get((uid, status.target), "pending"))
    return sorted(found.values(), key=lambda status: (status.namespace, status.kind, status.name))


def _labelled_objects(cluster: Cluster, namespace: str | None) -> Iterator[TaggedObject]:
    for kind, resource in RESOURCES.items():
        try:
            yield from map(
                tagged_object_of, cluster.objects(resource, namespace, labels=ROLE, page_size=_PAGE_SIZE)
            )
        except ApiError as error:
            place = f"the namespace {namespace}" if namespace else "all namespaces"
            raise PermanentError(f"the {kind}s of {place} could not be listed: {error}") from None


def _status_of(tagged: TaggedObject) -> Status:
    problem, secrets = tagged.annotations.get(PROBLEM), []
    try:
        secrets = sorted({tag.secret for tag in tagged.tags_to_replace()})
    except Refusal as mistake:
        problem = problem or str(mistake)
    state: State = "failing" if problem else "pending"
    target = tagged.annotations.get(TARGET)
    return Status(tagged.namespace, tagged.kind, tagged.name, target, state, problem, secrets)
