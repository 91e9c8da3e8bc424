"""The worker behind hints, the secret stores' notifications and the scheduled sweep."""

import time
from collections import Counter
from functools import partial

import msgspec
from msgspec.structs import replace

from kubegraft.batches.chains.guard import ChainCut
from kubegraft.batches.drift_check import Drift
from kubegraft.batches.typed_message import decode_typed, is_typed
from kubegraft.clients.kubernetes.cluster import connect
from kubegraft.clients.pubsub import Message, Topic
from kubegraft.errors import InputError, KubegraftError, PermanentError, TransientError
from kubegraft.frontends.load import load_rules
from kubegraft.logs import describe_bug, log
from kubegraft.reconcile import search
from kubegraft.reconcile.hints import Hint
from kubegraft.reconcile.reconciler import Reconciler
from kubegraft.reconcile.sweep import Page, Sweeper
from kubegraft.reconcile.waiting import WaitingRoom
from kubegraft.rules.follow_ups import follow_up_rules_in
from kubegraft.secrets.access import Access
from kubegraft.secrets.fetcher import Fetcher
from kubegraft.secrets.providers import open_readers, rotated_by
from kubegraft.senders import RECONCILE_MANAGER
from kubegraft.settings import Setting
from kubegraft.transport import probe_relay
from kubegraft.transport.http import Call, Reply, Service, Threads, refusal
from kubegraft.transport.push import parse_envelope
from kubegraft.values import Object

_THREADS = 32
_WAITING_THREADS = 2


def service() -> Service:
    loaded = load_rules([Setting.RULES.required()])
    operations = Topic(Setting.OPERATIONS_TOPIC.required()) if follow_up_rules_in(loaded.rules) else None
    # Without this topic, a sweep is neither split into pages nor checked for drift. A waiting hint that meets
    # an outage is then left to the next sweep, and a chain is cut without an Event.
    hints = Setting.HINTS_TOPIC.get()
    fetcher = Fetcher(open_readers(Access(loaded.grants).providers))
    cluster = connect().using(timeout=15.0, retry_seconds=5.0, field_manager=RECONCILE_MANAGER)
    reconciler = Reconciler(loaded, cluster, fetcher, operations, hints=Topic(hints) if hints else None)
    return Service(
        Routes(reconciler, fetcher).handle,
        needs_auth="writes secrets to the cluster and queues operations",
        status={"rules": loaded.digest},
    )


class Routes:
    """Only an outage is answered with 503, which makes Pub/Sub retry and slows its whole subscription."""

    def __init__(self, reconciler: Reconciler, fetcher: Fetcher) -> None:
        self._reconciler = reconciler
        self._sweeper = Sweeper(reconciler, fetcher)
        self._threads, self._sweep_threads = Threads(_THREADS), Threads(_THREADS)
        # Waiting hints have their own threads, so that they do not delay new ones.
        waiting_threads = Threads(_WAITING_THREADS)
        self._room = WaitingRoom(lambda hint: waiting_threads.run(reconciler.read, hint.place))

    async def handle(self, call: Call) -> Reply:
        routes = {"/": self._message, "/rotation": self._rotation, "/sweep": self._sweep}
        if call.method != "POST" or call.path not in routes:
            return refusal(404, f"reconcile takes a POST to one of {', '.join(routes)}")
        return await routes[call.path](call)

    async def _message(self, call: Call) -> Reply:
        message = parse_envelope(call.body)
        if probe_relay.is_probe(message):
            reconciler = self._reconciler
            return await self._threads.run(probe_relay.report, reconciler.cluster, reconciler.rules_digest)
        return await (self._typed_message(message) if is_typed(message) else self._hint(message))

    async def _hint(self, message: Message) -> Reply:
        try:
            hint = msgspec.json.decode(message.data, type=Hint)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return Reply(200, {}, "dropped a message that is not a hint of version 1", severity="WARNING")
        fields: Object = {"object": str(hint.place)}
        if not any(ref and self._reconciler.watches(ref) for ref in (hint.place, hint.template)):
            return Reply(200, {}, "dropped a hint that no rule or grant concerns", fields)
        try:
            live = await self._threads.run(self._reconciler.read, hint.place)
            if hint.has_landed(live):
                return await self._act_on(hint, live)
        except PermanentError as error:
            return Reply(200, {}, f"dropped a hint: {error}", fields, "ERROR")
        if await self._room.admit(partial(self._act_once_landed, hint)):
            return Reply(200, {}, "the hint came before its write", fields)
        return Reply(200, {}, "dropped a hint, as too many are waiting for their writes", fields, "WARNING")

    async def _act_on(self, hint: Hint, live: Object | None) -> Reply:
        reports = [await self._threads.run(self._reconciler.reconcile, hint.place, live)]
        if hint.template:
            reports.append(await self._threads.run(self._reconciler.visit, hint.template))
        fields = {
            "object": str(hint.place),
            "done": [event.reason for report in reports for event in report.events],
        }
        if problems := [problem for report in reports for problem in report.problems]:
            retry = any(report.retry for report in reports)
            return Reply(503 if retry else 200, {}, problems[0], fields, "ERROR" if retry else "WARNING")
        return Reply(200, {}, "reconciled", fields)

    async def _act_once_landed(self, hint: Hint) -> None:
        """The hint may have been acknowledged by now, so after an outage it is published again."""
        fields: Object = {"function": "reconcile", "object": str(hint.place)}
        try:
            try:
                reply = await self._act_on(hint, await self._room.read_once_landed(hint))
            except TransientError as error:
                reply = Reply(503, {}, str(error), severity="ERROR")
            log(reply.severity, reply.message, **fields | reply.fields)
            if reply.status == 503 and (hints := self._reconciler.hints):
                await self._threads.run(hints.publish, msgspec.json.encode(replace(hint, is_late=True)))
        except Exception as error:
            problem = str(error) if isinstance(error, KubegraftError) else describe_bug(error)
            log("ERROR", f"dropped a hint: {problem}", **fields)

    async def _typed_message(self, message: Message) -> Reply:
        """`notify` publishes nothing but hints and probes, so these come from our own workers."""
        try:
            decoded = decode_typed(message, Page | Drift | ChainCut)
        except InputError as error:
            return Reply(200, {}, f"dropped a message: {error}", severity="WARNING")
        if isinstance(decoded, ChainCut):
            await self._threads.run(self._reconciler.report_cut, decoded)
            return Reply(200, {}, "reported a chain that was cut")
        if isinstance(decoded, Page):
            counts = await self._sweep_threads.run(self._sweeper.visit_page, decoded)
            return _counted("visited a page", counts, decoded.run)
        counts = await self._sweep_threads.run(self._sweeper.repair, decoded)
        return _counted("queued repairs", counts, decoded.run)

    async def _rotation(self, call: Call) -> Reply:
        is_rotated = rotated_by(parse_envelope(call.body))
        if is_rotated is None:
            return Reply(200, {}, "dropped a notification that changes no value")
        find = partial(search.for_rotation, self._reconciler, is_rotated)
        return _counted("rotated", await self._sweep_threads.run(self._sweeper.start, find, ""), run="")

    async def _sweep(self, call: Call) -> Reply:
        # The scheduler's retries of one run carry the same time, so each follow-up runs only once.
        run = call.headers.get("x-cloudscheduler-scheduletime") or str(time.time_ns())
        find = partial(search.for_sweep, self._reconciler)
        return _counted("swept", await self._sweep_threads.run(self._sweeper.start, find, run), run)


def _counted(what: str, counts: Counter[str], run: str) -> Reply:
    fields = {**counts, "run": run}
    if counts["delayed"]:
        return Reply(503, dict(counts), f"{what} in part", fields, "ERROR")
    return Reply(200, dict(counts), what, fields, "WARNING" if counts["failed"] or counts["left"] else "INFO")
