"""The annotation by which an object itself tells which queued operations it has already seen.

Its value is `v1` and then, oldest first, one `LANE:BATCH:NUMBER` for each ordering key that wrote the
object. LANE is a hash of that key. A key runs one batch at a time, so one entry is enough for it. An entry
is dropped only once MAX_ENTRIES other keys have written the object after it.

Watchers and later operations see the annotation, and a Deployment copies it to its ReplicaSet. It is not in
the pod template, so it starts no rollout.
"""

import re
from dataclasses import dataclass

from kubegraft.values import Object, dig, dig_map, with_value

ANNOTATION = "kubegraft.io/applied"
MAX_ENTRIES = 64

_ANNOTATIONS_PATH = ("metadata", "annotations")
_STAMP_PATH = (*_ANNOTATIONS_PATH, ANNOTATION)
_ENTRY = re.compile(r" (\w{1,16}):(\w{1,32}):(\d{1,9})\b", re.ASCII)


@dataclass(frozen=True, slots=True)
class Stamp:
    # Short hashes that identify the ordering key and the batch.
    lane: str
    batch: str

    def covers(self, live: Object, number: int) -> bool:
        """Operations run in order, so the stamp of a later one also covers all before it."""
        batch, last = _entries(live).get(self.lane, ("", 0))
        return batch == self.batch and last >= number

    def put_on(self, subject: Object, number: int) -> Object:
        entries = _entries(subject)
        entries.pop(self.lane, None)
        entries[self.lane] = self.batch, number
        written = [f"{lane}:{batch}:{last}" for lane, (batch, last) in entries.items()]
        stamped: Object = with_value(subject, _STAMP_PATH, " ".join(["v1", *written[-MAX_ENTRIES:]]))
        return stamped


def with_stamps_of(live: Object | None, subject: Object) -> Object:
    """`subject` with the live object's stamps, so that an edit neither drops them nor brings in old ones."""
    stamps = dig(live, *_STAMP_PATH)
    if stamps == dig(subject, *_STAMP_PATH):
        return subject
    annotations = {
        key: value for key, value in dig_map(subject, *_ANNOTATIONS_PATH).items() if key != ANNOTATION
    }
    if stamps is not None:
        annotations[ANNOTATION] = stamps
    restored: Object = with_value(subject, _ANNOTATIONS_PATH, annotations)
    return restored


def _entries(subject: Object) -> dict[str, tuple[str, int]]:
    text = dig(subject, *_STAMP_PATH)
    if type(text) is not str or not text.startswith("v1 "):
        return {}
    return {lane: (batch, int(last)) for lane, batch, last in _ENTRY.findall(text)}
