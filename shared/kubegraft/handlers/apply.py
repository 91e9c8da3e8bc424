"""`apply`: run the batch that Pub/Sub pushes. 200 acks it, and 503 asks for it again."""

from functools import partial

from kubegraft.batches.chains.history import HistoryStore
from kubegraft.batches.drift_check import DriftCheck, DriftChecker
from kubegraft.batches.record_store import IdTakenError, RecordStore
from kubegraft.batches.typed_message import decode_typed, is_typed
from kubegraft.batches.worker import Worker
from kubegraft.clients.kubernetes.cluster import connect
from kubegraft.clients.pubsub import Message, Topic
from kubegraft.clients.storage import open_store
from kubegraft.errors import InputError
from kubegraft.logs import Severity
from kubegraft.settings import Setting
from kubegraft.transport.http import Call, Reply, Service, in_threads, refusal
from kubegraft.transport.push import ENVELOPE_BYTES, parse_envelope


def service() -> Service:
    results = Setting.RESULTS_TOPIC.get()
    cluster, store = connect(), open_store(Setting.STORE.required())
    worker = Worker(
        cluster,
        RecordStore(store),
        Topic(results) if results else None,
        HistoryStore(store),
        max_age=Setting.MAX_AGE.seconds(Worker.max_age),
        delivery_seconds=Setting.DELIVERY_SECONDS.seconds(Worker.delivery_seconds),
    )
    handler = in_threads(partial(handle, worker, DriftChecker(cluster)))
    return Service(handler, needs_auth="runs operations as any sender", max_body_bytes=ENVELOPE_BYTES)


def handle(worker: Worker, checker: DriftChecker, call: Call) -> Reply:
    if (call.method, call.path) != ("POST", "/"):
        return refusal(404, "expected POST /")
    message = parse_envelope(call.body)
    return _check_drift(checker, message) if is_typed(message) else _run_batch(worker, message)


def _check_drift(checker: DriftChecker, message: Message) -> Reply:
    try:
        check: DriftCheck = decode_typed(message, DriftCheck)
    except InputError as error:
        return Reply(200, {}, f"message dropped: {error}", severity="WARNING")
    fields = {"run": check.run, "checked": len(check.batches), "drifted": checker.answer(check)}
    return Reply(200, fields, "checked for drift", fields)


def _run_batch(worker: Worker, message: Message) -> Reply:
    try:
        summary = worker.deliver(message)
    except IdTakenError as error:
        # Two sends of one id overlapped, and both were published. `enqueue` has refused this one, unless
        # it could not write records. In that case, this log line is the only sign that the batch is lost.
        fields = {"batch": error.batch.id, "sender": error.batch.sender, "key": error.batch.key}
        return Reply(200, fields, f"message dropped: {error}", fields, "WARNING")
    fields = {"batch": summary.id, "sender": summary.sender, "key": summary.key}
    if summary.dry_run:
        # The field `state` is left out, since it would set off the alert on failed batches.
        return Reply(200, fields, f"dry run {summary.state}", fields)
    fields["state"] = summary.state
    severity: Severity = "INFO" if summary.state == "succeeded" else "ERROR"
    return Reply(200, fields, f"batch {summary.state}", {**fields, "counts": summary.counts}, severity)
