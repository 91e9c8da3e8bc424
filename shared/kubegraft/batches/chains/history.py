"""What follow-ups have done to one object. It is kept beside the records, where no user can edit it.

system:chains/objects/OBJECT/99999999.json, 99999998.json, ...   one entry for each write, newest first
system:chains/offspring/ROOT/OBJECT                              empty; see HistoryStore.admit_offspring

These expire with the records. A circle that is still in the rules then runs up to its limit once more.
"""

from typing import Literal, NamedTuple

import msgspec

from kubegraft.batches.chains.fingerprint import Fingerprint
from kubegraft.batches.names import entry_name
from kubegraft.clients.kubernetes.object_ref import ObjectRef
from kubegraft.clients.storage import Store
from kubegraft.values import short_hash

_FOLDER = "system:chains"
_HASH_LENGTH = 32


class Ancestry(NamedTuple):
    """How an object came to be created. No later write changes it."""

    # The uid of the first trigger, which no follow-up created.
    root: str
    rules: tuple[str, ...]


class Repeat(NamedTuple):
    """How often one operation of a rule has made the same write."""

    rule: str
    # A digest of the operation and of its reason.
    write: str
    times: int


class History(msgspec.Struct, frozen=True):
    version: Literal[1]
    serial: int
    rules_digest: str
    uid: str
    # The object as the latest follow-up left it.
    fingerprint: Fingerprint
    # The latest resourceVersions that follow-ups made.
    resource_versions: tuple[str, ...]
    # The rules whose writes led to the latest one, oldest first.
    chain: tuple[str, ...]
    # Since anyone else wrote the object. A key stands for a rule, a trigger and an operation's number.
    repeats: dict[str, Repeat]
    ancestry: Ancestry | None


class HistoryStore:
    def __init__(self, store: Store) -> None:
        self._store = store

    def latest(self, ref: ObjectRef) -> History | None:
        folder = f"{_FOLDER}/objects/{_key(ref)}"
        names = self._store.first_names(folder, 1)
        if not names:
            return None
        try:
            return msgspec.json.decode(self._store.read(f"{folder}/{names[0]}") or b"", type=History)
        except msgspec.DecodeError:
            # It has just expired, or is from a newer kubegraft. That is no reason to hold up a write.
            return None

    def append(self, ref: ObjectRef, history: History) -> bool:
        """False if someone else has written the entry with this serial."""
        name = entry_name(f"{_FOLDER}/objects/{_key(ref)}", history.serial)
        return self._store.create(name, msgspec.json.encode(history))

    def admit_offspring(self, root: str, ref: ObjectRef, most: int) -> bool:
        """Count the object among those that rules have bred from one root, unless there are `most` others."""
        folder = f"{_FOLDER}/offspring/{short_hash(root, _HASH_LENGTH)}"
        # Instances that count at the same moment may each admit one more, so look a little further.
        admitted = self._store.first_names(folder, 10 * most)
        if _key(ref) in admitted:
            return True
        if len(admitted) >= most:
            return False
        self._store.create(f"{folder}/{_key(ref)}", b"")
        return True


def is_same_object(left: ObjectRef, right: ObjectRef) -> bool:
    return _key(left) == _key(right)


def _key(ref: ObjectRef) -> str:
    """The same for every version of a kind."""
    return short_hash(f"{ref.full_kind.group}/{ref.kind}/{ref.namespace}/{ref.name}", _HASH_LENGTH)
