"""The writes that bring a stored Secret or ConfigMap in line with its tags. Calls block."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from kubegraft.clients.kubernetes.cluster import Cluster
from kubegraft.clients.kubernetes.errors import ApiError, UnavailableError
from kubegraft.clients.kubernetes.events import Event
from kubegraft.errors import KubegraftError, TransientError
from kubegraft.secrets import admission, ownership
from kubegraft.secrets.access import Access
from kubegraft.secrets.errors import Refusal
from kubegraft.secrets.fetcher import Fetcher
from kubegraft.secrets.generated_writer import LOOKUP_SECONDS, GeneratedSecretWriter, Progress, tag_kept
from kubegraft.secrets.marks import FORMER_TARGETS, PROBLEM
from kubegraft.secrets.resources import RESOURCES, Conflict, tagged_object_of
from kubegraft.secrets.substitute import fill_in_place
from kubegraft.secrets.tagged_object import TaggedObject, tags_in, with_entry
from kubegraft.settings import Setting
from kubegraft.values import Object


class SecretWriter:
    def __init__(self, cluster: Cluster, access: Access, fetcher: Fetcher) -> None:
        self._cluster = cluster
        self._access = access
        self._fetcher = fetcher
        restarts = Setting.RESTART_ON_ROTATION.is_true()
        self._generated_secrets = GeneratedSecretWriter(cluster, access, fetcher, restarts=restarts)

    def sync(self, tagged: TaggedObject) -> tuple[Object, list[Event]]:
        """Do what is due, and return the object as it is stored now. Raises Refusal or TransientError."""
        if tagged.terminating:
            return tagged.object, []
        with _redacting_api_errors(tagged):
            if tagged.is_generated:
                ownership.delete_if_superseded(self._cluster, tagged)
                return tagged.object, []
            stored, wanted, events = (
                self._generated_secrets.generate(tagged) if tagged.is_template else self._resolve(tagged)
            )
            problem = next((event.message for event in events if event.type == "Warning"), None)
            wanted = with_entry(wanted, "annotations", PROBLEM, problem)
            if tagged.annotations.get(FORMER_TARGETS):
                ownership.delete_former_targets(self._cluster, tagged_object_of(stored))
                # `replace` would put back an annotation that is left out, and removes one that is empty.
                wanted = with_entry(wanted, "annotations", FORMER_TARGETS, "")
            if wanted != stored:
                stored = self._cluster.replace(RESOURCES[tagged.kind], wanted)
        return stored, events

    def note_problem(self, tagged: TaggedObject, message: str) -> None:
        """Put the problem in an annotation, since `kubectl describe` lists no Events for a Secret."""
        if tagged.annotations.get(PROBLEM) != message:
            patch = {
                "metadata": {"resourceVersion": tagged.resource_version, "annotations": {PROBLEM: message}}
            }
            with suppress(KubegraftError):
                self._cluster.patch(RESOURCES[tagged.kind], tagged.namespace, tagged.name, patch)

    def _resolve(self, tagged: TaggedObject) -> Progress:
        keys = admission.due(tagged, self._access)
        if not keys:
            return Progress(tagged.object, tagged.object, [])
        values = self._fetcher.fetch_blocking(tags_in(keys), LOOKUP_SECONDS)
        filled, warnings = fill_in_place(tagged, keys, values)
        changed = [key for key in keys if filled["data"][key] != tagged.object["data"][key]]
        message = (
            f"Replaced the tags of {', '.join(changed)} (as of resourceVersion {tagged.resource_version})"
        )
        events = [Event("Normal", "TagsReplaced", message)] if changed else []
        return Progress(tagged.object, filled, events + tag_kept(warnings))


@contextmanager
def _redacting_api_errors(tagged: TaggedObject) -> Iterator[None]:
    """The server's error may quote the values of a write, and the client hides that only for a Secret."""
    try:
        yield
    except ApiError as error:
        if error.code == 409 or (error.code == 404 and error.names_object):
            raise Conflict("the object kept changing while it was being written") from None
        wrote_config_map = tagged.kind == "ConfigMap" and not tagged.is_template
        detail = f"{error.code} {error.reason}" if wrote_config_map else str(error)
        raise Refusal(f"the API server refused: {detail}") from None
    except UnavailableError as error:
        raise TransientError(f"the API server is unavailable ({error.code or 'no answer'})") from None
