"""Whether it was a follow-up or someone else that made an object what it is, judging by its history."""

from kubegraft.batches.chains.cause import Cause
from kubegraft.batches.chains.fingerprint import GONE, fingerprint_of, is_generated
from kubegraft.batches.chains.history import Ancestry, History, HistoryStore
from kubegraft.values import Object, dig


def follow_up_made_trigger(history: History, cause: Cause) -> bool:
    """Whether the trigger, whose history this is, was as a follow-up had left it when it set off the rule."""
    if (history.rules_digest, history.uid) != (cause.rules_digest, cause.uid):
        return False
    if cause.reads_status and cause.fingerprint.status != history.fingerprint.status:
        return False
    return (
        cause.fingerprint.content == history.fingerprint.content
        or cause.resource_version in history.resource_versions
    )


def is_untouched_since(history: History, live: Object | None, cause: Cause) -> bool:
    """Whether neither the object nor the rules have been changed since a follow-up last wrote it."""
    if history.rules_digest != cause.rules_digest:
        return False
    found = fingerprint_of(live)
    if history.fingerprint == GONE:
        # It is `reconcile` that puts a generated Secret back.
        return found == GONE or is_generated(live)
    if cause.reads_status and found.status != history.fingerprint.status:
        return False
    return (uid_of(live), found.content) == (history.uid, history.fingerprint.content)


def ancestry_of_trigger(history: History | None, cause: Cause, histories: HistoryStore) -> Ancestry:
    """Which rules led to the creation of the trigger, or else of its owner. If none did, it is a root.

    So a chain is followed through another controller only as far as the objects that a created one owns
    directly.
    """
    ancestry = recorded_ancestry(history, cause.uid)
    if ancestry is None and cause.owner:
        owner, owner_uid = cause.owner
        ancestry = recorded_ancestry(histories.latest(owner), owner_uid)
    return ancestry or Ancestry(root=cause.uid, rules=())


def recorded_ancestry(history: History | None, uid: str) -> Ancestry | None:
    """A history goes by name, so it may be that of an earlier object with another uid."""
    return history.ancestry if history and history.uid == uid else None


def uid_of(live: Object | None) -> str:
    return str(dig(live, "metadata", "uid") or "")
