"""One listing in place of a read for each object, where a batch patches many of one kind in one namespace."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import TypeAlias

import msgspec

from kubegraft.errors import PermanentError, TransientError
from kubegraft.limits import MIB
from kubegraft.operations.attempt import Attempt
from kubegraft.operations.model import Operation, Patch, Target

MAX_OBJECT_BYTES = 32 * 1024

# For fewer objects a listing saves too little.
_MIN_OBJECTS = 20
_MAX_OBJECTS = 500
# A listing also holds objects that are not wanted. With more than this, single reads may cost less.
_LISTED_PER_WANTED = 10
_PAGE_SIZE = 100
_MAX_PAGE_BYTES = 4 * MIB
_PAGE_SECONDS = 2.0

# The kind, namespace and apiVersion, as the operations spell them.
_Collection: TypeAlias = tuple[str, str | None, str | None]


class ReadAhead:
    """For one run of one batch. Like those of the ObjectCache, its copies may be stale."""

    def __init__(self, operations: Iterable[Operation] = ()) -> None:
        # The objects that no listing has looked for yet, by name and in the batch's order.
        self._waiting: dict[_Collection, dict[str, Target]] = defaultdict(dict)
        self._copies: dict[Target, bytes] = {}
        for operation in operations:
            if isinstance(operation, Patch) and not operation.subresource:
                target = operation.target
                self._waiting[_collection_of(target)][target.name] = target

    def take(self, attempt: Attempt, target: Target) -> bytes | None:
        """The object's JSON, if a listing has it. Only the first patch of an object gets it."""
        waiting = self._waiting[_collection_of(target)]
        count = min(len(waiting), _MAX_OBJECTS - len(self._copies))
        if target.name in waiting and count >= _MIN_OBJECTS and not attempt.resource.is_secret:
            wanted = {name: waiting.pop(name) for name in list(islice(waiting, count))}
            # If the sender lacks `list`, or a page is too large or too slow, each patch reads for itself.
            # The cluster's audit log still shows a refused listing.
            with suppress(PermanentError, TransientError):
                self._list(attempt, wanted)
        waiting.pop(target.name, None)
        return self._copies.pop(target, None)

    def _list(self, attempt: Attempt, wanted: dict[str, Target]) -> None:
        cluster = attempt.cluster.using(timeout=_PAGE_SECONDS, max_reply_bytes=_MAX_PAGE_BYTES)
        listed = cluster.objects(attempt.resource, attempt.namespace, page_size=_PAGE_SIZE)
        for found in islice(listed, _LISTED_PER_WANTED * len(wanted)):
            metadata = found["metadata"]
            target = wanted.pop(metadata["name"], None)
            # The last patch of a deleted object carries no stamp, so it is worked out from a fresh read.
            if target and not (attempt.holds_secrets(found) or metadata.get("deletionTimestamp")):
                text = msgspec.json.encode(found)
                if len(text) <= MAX_OBJECT_BYTES:
                    self._copies[target] = text
            if not wanted:
                return


def _collection_of(target: Target) -> _Collection:
    return target.kind, target.namespace, target.api_version
