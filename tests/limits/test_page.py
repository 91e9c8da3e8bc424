"""docs/limits.md says what the code does."""

import re
from inspect import signature
from pathlib import Path

from kubegraft import limits
from kubegraft.batches import journal, message, record_store
from kubegraft.batches.worker import Worker
from kubegraft.clients.kubernetes.cluster import Cluster
from kubegraft.deploy import match_conditions, secret_webhooks, webhooks
from kubegraft.documents import document, read, validate
from kubegraft.expressions.cel.library import lists
from kubegraft.frontends.gatekeeper import location
from kubegraft.handlers import mutate
from kubegraft.operations import jq_filter, stamps
from kubegraft.operations.actions import delete
from kubegraft.operations.executor import Executor
from kubegraft.reconcile import sweep, waiting
from kubegraft.rules import audit, shared_reads, target_writes
from kubegraft.secrets import docker_config, fetcher, fields, generated_writer, spans, tagged_object
from kubegraft.secrets.modifiers import MAX_INDENT, MAX_MODIFIERS
from kubegraft.transport import push
from tests.support.objects import exact, value

READING, _, LIMITS = (Path(__file__).parents[2] / "docs/limits.md").read_text().partition("\n## Limits")
UNITS = {"MiB": limits.MIB}


def in_terraform(name):
    text = "".join(file.read_text() for file in (Path(__file__).parents[2] / "terraform").glob("*.tf"))
    return [int(number) for number in re.findall(rf"\b{name} *= *(\d+)", text)]


CONSTANTS = {
    "A file": limits.FILE_BYTES,
    "A review": limits.REVIEW_BYTES,
    "Nesting": limits.NESTING,
    "Alias expansion": limits.ALIAS_EXPANSION,
    "Documents": read.MAX_DOCUMENTS,
    "Problems reported": validate.MAX_PROBLEMS,
    "Exact line numbers": document.LONGEST_LOCATED,
    "Loop iterations": limits.LOOP_ITERATIONS,
    "Rounds of CEL macros": limits.CEL_ITERATIONS,
    "A CEL expression": limits.CEL_LENGTH,
    "Depth of a CEL expression": limits.CEL_NESTING,
    "Time of the rules": limits.RULE_SECONDS,
    "Values that the rules build": limits.BUILT_BYTES,
    "What the rules add": limits.OBJECT_BYTES,
    "Values in a review": limits.JSON_VALUES,
    "Maps and lists in a review": limits.JSON_COLLECTIONS,
    "A computed regular expression": limits.COMPUTED_REGEX_LENGTH,
    "Items in a list": limits.LOOP_ITERATIONS,
    "A computed text": limits.REVIEW_BYTES,
    "Replaced matches": limits.REPLACED_MATCHES,
    "Namespace cases": limits.NAMESPACE_CASES,
    "Lookups a second": limits.LOOKUPS_PER_SECOND,
    "Missed lookups a second": limits.MISSED_LOOKUPS_PER_SECOND,
    "A burst of lookups": limits.LOOKUP_BURST,
    "Images in a review": limits.IMAGES_IN_A_REVIEW,
    "Waiting for registries": limits.REGISTRY_SECONDS,
    "An answer of a registry": limits.REGISTRY_ANSWER_BYTES,
    "Calls to a registry at once": limits.REGISTRY_CALLS_AT_ONCE,
    "New images a second": limits.NEW_IMAGES_PER_SECOND,
    "Lookups that wait": limits.WAITING_IMAGE_LOOKUPS,
    "Known images": limits.KEPT_IMAGES,
    "Kept manifests and configs": limits.KEPT_IMAGE_CONTENT_BYTES,
    "Keeping a digest": limits.DIGEST_CACHE_SECONDS,
    "Keeping a failure": limits.FAILURE_CACHE_SECONDS,
    "Match conditions": limits.CONDITION_LENGTH,
    "Operations in a condition": limits.CONDITION_OPERATIONS,
    "Names in a path": limits.NAMES_IN_A_PATH,
    "Tags": tagged_object.MAX_TAGS,
    "Modifiers": MAX_MODIFIERS,
    "Bytes of a Docker config": docker_config.MAX_CONFIG_BYTES,
    "Data after replacement": limits.SECRET_DATA_BYTES,
    "Operations": message.MAX_OPERATIONS,
    "A batch": message.MAX_BODY_BYTES,
    "A pushed message": push.ENVELOPE_BYTES,
    "One write": limits.OBJECT_BYTES,
    "A jq filter": jq_filter.FILTER_LENGTH,
    "jq time": jq_filter.SECONDS,
    "jq memory": jq_filter.MEMORY_BYTES,
    "The same write": limits.SAME_WRITES,
    "Writes of one rule": limits.CHAIN_TURNS,
    "Objects that a circle creates": limits.OFFSPRING,
    "Hints that wait for their writes": waiting.CAPACITY,
    "Items of `lists.range`": lists._LONGEST_RANGE,
    "Depth of a Gatekeeper location": location._LONGEST,
    "Audits at once": mutate._MOST_AUDITS_AT_ONCE,
    "Paths in `would-change`": audit._MOST_PATHS,
    "Time of an audit entry": webhooks._AUDIT["timeoutSeconds"],
    "A call of a lookup": shared_reads._TIMEOUT_SECONDS,
    "Kept answers": shared_reads._KEPT_CALLS,
    "Text that a glob searches": match_conditions._LONGEST_TEXT,
    "A field": fields._LONGEST_FIELD,
    "`indent`": MAX_INDENT,
    "Values that look like tags": spans.MAX_SEARCHES,
    "Secrets read at once": fetcher.CONCURRENT_LOOKUPS,
    "Time to read secrets": generated_writer.LOOKUP_SECONDS,
    "Cached secrets": fetcher.CACHE_ENTRIES,
    "Keeping a secret": fetcher.CACHE_SECONDS,
    "Keys that the API server searches": secret_webhooks._MAX_KEYS_SEARCHED,
    "Base64 that the API server searches": secret_webhooks._MAX_DOCKER_CONFIG_SEARCHED,
    "A batch's id": max(length for length in range(1, 1000) if message.ID.fullmatch("a" * length)),
    "A batch's key": message._KEY_BYTES,
    "A request to the API server": Cluster.timeout,
    "Retries in `kubegraft apply`": signature(Executor).parameters["retry_seconds"].default,
    "Retries in the queue": Worker.retry_seconds,
    "Waiting in `Delete`": delete.WAIT_SECONDS,
    "Silence of a delivery": journal.LEASE_SECONDS,
    "Keys in a stamp": stamps.MAX_ENTRIES,
    "Records read": record_store.PAGE_SIZE,
    "Waiting for a write": round(sum(waiting._PAUSES)),
    "Remembered triggers": target_writes._RUNS_KEPT,
    "A sweep's request": sweep._VISIT_SECONDS,
    "Retries in a sweep": sweep._RETRY_PERIOD.total_seconds(),
    "Deliveries of a batch": max(in_terraform("attempts")),
    "Deliveries of a hint or a rotation": min(in_terraform("attempts")),
    "Rules with a metric": max(in_terraform("most_metered_rules")),
}


def test_each_limit_is_stated_with_its_value():
    rows = re.findall(r"^\| (.+?) \| ([0-9,]+) ?(\w*) \|", LIMITS, re.MULTILINE)
    assert {what: int(n.replace(",", "")) * UNITS.get(unit, 1) for what, n, unit in rows} == CONSTANTS


def test_each_scalar_is_read_as_stated():
    rows = re.findall(r"^\| (`.+`) \| `?(.+?)`? \|$", READING, re.MULTILINE)
    stated = {
        written: f'"{written}"' if meaning == "text" else meaning
        for examples, meaning in rows
        for written in re.findall("`(.+?)`", examples)
    }
    assert len(stated) > 20
    assert {written: exact(value(f"a: {written}")["a"]) for written in stated} == stated
