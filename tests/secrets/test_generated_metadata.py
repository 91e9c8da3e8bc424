from pathlib import Path

import pytest

from kubegraft.secrets.marks import FROM_TEMPLATE, ROLE, TARGET_ANNOTATIONS, TARGET_LABELS, TEMPLATE_UID
from tests.support.tagged import DeniedError, Webhook, annotated
from tests.support.templates import generate, template

GOLDEN = Path(__file__).parents[1] / "golden/from-template-v1.json"
OURS = {ROLE: "generated", TEMPLATE_UID: "u-1"}
ARGO = "argocd.argoproj.io/secret-type"
PLAIN = template({"a": "x"})


@pytest.mark.parametrize(
    "text",
    [
        f'{{"{ARGO}": "repository", "e": ""}}',
        f"{ARGO}: repository\r\ne: ''\r\n",
        f"{{{ARGO}: repository, e: ''}}",
    ],
)
def test_a_map_in_json_or_yaml_goes_onto_the_secret(text):
    stored = Webhook("deferred").write(
        annotated(PLAIN, {TARGET_LABELS: text, TARGET_ANNOTATIONS: "note: a b"})
    )
    metadata = generate(stored)["metadata"]
    assert metadata["labels"] == OURS | {ARGO: "repository", "e": ""}
    assert metadata["annotations"] == {"note": "a b", FROM_TEMPLATE: GOLDEN.read_text().strip()}


@pytest.mark.parametrize("text", ["", " \n", "{}", "# none"])
def test_an_empty_map_adds_nothing(text):
    assert generate(annotated(PLAIN, {TARGET_LABELS: text})) == generate(PLAIN)


def test_what_the_template_drops_goes_and_what_others_added_stays():
    live = annotated(generate(PLAIN), {FROM_TEMPLATE: GOLDEN.read_text(), "note": "a b", "theirs": "1"})
    live["metadata"]["labels"] |= {ARGO: "repository", "theirs": "2"}
    metadata = generate(PLAIN, live)["metadata"]
    assert (metadata["labels"], metadata["annotations"]) == (OURS | {"theirs": "2"}, {"theirs": "1"})


@pytest.mark.parametrize(
    ("annotation", "text", "cause"),
    [
        (TARGET_LABELS, "a=b", "must be a JSON or YAML map, not a string"),
        (TARGET_LABELS, '{"a": "b"', "target-labels:1: invalid JSON"),
        (TARGET_LABELS, "a: b\na: c", "target-labels:2: duplicate key"),
        (TARGET_LABELS, "a: b\n---\nc: d", "must be one map"),
        (TARGET_LABELS, "a: two words", "the value of a must be at most 63"),
        (TARGET_LABELS, f"a: {'x' * 64}", "the value of a must be at most 63"),
        (TARGET_LABELS, "a/b/c: d", "'a/b/c' is not a key"),
        (TARGET_LABELS, f"{ROLE}: template", "reserved"),
        (TARGET_ANNOTATIONS, "kubegraft.io/target: next", "reserved"),
        (TARGET_ANNOTATIONS, "reloader.stakater.com/match: true", "is a boolean; put it in quotes"),
        (TARGET_ANNOTATIONS, "[a]", "not a list"),
        pytest.param(TARGET_ANNOTATIONS, "a: " + "x" * 300_000, "longer than", id="long"),
    ],
)
def test_a_map_that_cannot_work_is_denied_when_it_is_written(annotation, text, cause):
    webhook = Webhook("deferred")
    stored = webhook.write(PLAIN)
    with pytest.raises(DeniedError, match=cause) as denied:
        webhook.write(annotated(stored, {annotation: text}), stored)
    assert annotation in str(denied.value)
