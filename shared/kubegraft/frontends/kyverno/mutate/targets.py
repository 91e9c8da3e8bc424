"""`targets`: edits to other objects, worked out from the live trigger once it is stored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from kubegraft.budget import Budget
from kubegraft.documents.document import Document
from kubegraft.errors import EditError, InputError
from kubegraft.expressions.jmespath.functions import UNREPEATABLE
from kubegraft.frontends.kyverno.context import Guard, compile_guard
from kubegraft.frontends.kyverno.match.filters import Candidate, compile_selector
from kubegraft.frontends.kyverno.match.namespace_cases import Case
from kubegraft.frontends.kyverno.match.scope import kinds_of, operations_of
from kubegraft.frontends.kyverno.mutate.target_checks import refuse_what_targets_cannot_do
from kubegraft.frontends.kyverno.rule import CompiledRule, refuse_unknown_variables
from kubegraft.frontends.kyverno.spec import PolicyRule, Target
from kubegraft.frontends.kyverno.templates import Templates
from kubegraft.frontends.kyverno.variables import PolicyVariables, starting_variables
from kubegraft.globs import glob_matches, is_glob
from kubegraft.rules.lookups import require_cluster
from kubegraft.rules.model import ClusterReader, Context, FollowUp
from kubegraft.rules.possible_writes import possible_writes
from kubegraft.rules.selectors import Selector
from kubegraft.rules.target_writes import Run, edited_safely, operation_for
from kubegraft.values import Object, dig_map, same

if TYPE_CHECKING:
    from kubegraft.rules.outlines import Outline


class _Targets(NamedTuple):
    find: Callable[[PolicyVariables], Iterator[Object]]
    guard: Guard
    subresource: str


@dataclass(frozen=True)
class TargetRule:
    compiled: CompiledRule
    targets: list[_Targets]
    swept: bool
    # Whether it uses the clock or chance, and so never gives the same result twice.
    varies: bool

    @property
    def written(self) -> PolicyRule:
        return self.compiled.written


def compile_targets(compiled: CompiledRule, document: Document, *, swept: bool) -> TargetRule:
    rule, compilation = compiled.written, compiled.compilation
    targets = []
    for index, target in enumerate(rule.mutate.targets):
        where = document.at("mutate", "targets", index)
        with where.locating():
            find = _compile_search(target, compilation.namespace, compilation.templates)
        targets.append(
            _Targets(find, compile_guard(target, where, compilation), target.kind.partition("/")[2])
        )
    with document.locating():
        refuse_what_targets_cannot_do(compiled)
        if swept and any(is_glob(kind.name) for kind in kinds_of(rule)):
            raise InputError("mutateExistingOnPolicyUpdate needs the triggers' kinds by name, to list them")
    refuse_unknown_variables(rule, document, compilation.templates.parser)
    return TargetRule(compiled, targets, swept, varies=compilation.templates.parser.calls(*UNREPEATABLE))


def _compile_name_test(
    written: str, templates: Templates
) -> Callable[[PolicyVariables], tuple[str | None, Callable[[str], bool]]]:
    """Returns a function that gives the exact name, or None for a glob, and a test of names.

    The text counts as a glob only if the author wrote a wildcard in it, and not if only a variable holds one.
    """
    text_of, has_glob = templates.text(written or "*"), is_glob(templates.placeholders().cut(written or "*"))

    def name_test(variables: PolicyVariables) -> tuple[str | None, Callable[[str], bool]]:
        text = text_of(variables)
        return (None, lambda name: glob_matches(text, name)) if has_glob else (text, text.__eq__)

    return name_test


def _compile_search(
    target: Target, own_namespace: str, templates: Templates
) -> Callable[[PolicyVariables], Iterator[Object]]:
    # For any version, the cluster's preferred one is read.
    written_version = "" if target.api_version == "*" else target.api_version
    if target.kind.partition("/")[2] not in ("", "status") or is_glob(target.kind + written_version):
        raise InputError("a target is one kind, or its status")
    kind, api_version = templates.text(target.kind.partition("/")[0]), templates.text(written_version)
    tests = [
        _compile_name_test(text, templates)
        for text in (own_namespace or target.namespace, target.name, target.uid)
    ]
    selector = templates.value(target.selector or {})

    def find(variables: PolicyVariables) -> Iterator[Object]:
        (namespace, in_namespace), (_, is_named), (_, has_uid) = (test(variables) for test in tests)
        try:
            selects = compile_selector(msgspec.convert(selector(variables), Selector))
        except (msgspec.ValidationError, InputError) as error:
            raise EditError(f"a target's selector is not valid: {error}") from None
        cluster = require_cluster(variables.context.cluster)
        for found in cluster.objects(api_version(variables), kind(variables), namespace):
            metadata = dig_map(found, "metadata")
            place, name, uid = (str(metadata.get(field) or "") for field in ("namespace", "name", "uid"))
            is_placed = in_namespace(place) if place else not own_namespace
            is_wanted = name and is_named(name) and has_uid(uid)
            if is_placed and is_wanted and selects(dig_map(metadata, "labels")):
                yield found

    return find


def _candidates(rule: TargetRule, trigger: Object, cluster: ClusterReader, case: Case) -> Iterator[Candidate]:
    """The ways in which the trigger may have been written, as far as the rule matches them."""
    subresources = (kind.subresource for kind in kinds_of(rule.written))
    for request in possible_writes(trigger, subresources, operations_of(rule.written)):
        subject = request["object"]
        candidate = Candidate.of(subject, Context(request, subject, cluster=cluster), case)
        is_in_case = candidate.namespace or case.holds_without_labels
        if is_in_case and rule.compiled.mismatch(candidate) is None:
            yield candidate


def _variables_if_due(
    rule: TargetRule, trigger: Object, cluster: ClusterReader, case: Case
) -> PolicyVariables | None:
    for candidate in _candidates(rule, trigger, cluster, case):
        starting = starting_variables(candidate.context, candidate.subject, candidate.subject)
        starting.is_follow_up = True
        variables = rule.compiled.guard(starting)
        if variables is not None and not rule.compiled.spared_by(candidate, variables):
            return variables
    return None


def _edited(rule: TargetRule, guard: Guard, target: Object, variables: PolicyVariables) -> Object:
    base = variables.binding({})
    base.show(target)
    # Each target has a budget of its own.
    with Budget():
        inner = guard(base)
        return target if inner is None else rule.compiled.edit(target, base, inner)


def _edited_safely(
    name: str, rule: TargetRule, guard: Guard, target: Object, variables: PolicyVariables, case: Case
) -> Object:
    def this_run() -> Run:
        context = variables.context
        is_trigger = any(_candidates(rule, target, require_cluster(context.cluster), case))
        return Run(f"{name}/{rule.written.name}", context.start, is_trigger)

    def edit(before: Object) -> Object:
        return _edited(rule, guard, before, variables)

    return edited_safely(target, edit, this_run, varies=rule.varies)


def follow_up(name: str, rules: Sequence[TargetRule], case: Case, *, only_one: bool) -> FollowUp:
    def operations(trigger: Object, cluster: ClusterReader) -> list[Object]:
        # By kind, namespace, name and subresource: each target as it was found, and as it should be.
        edits: dict[tuple[str, ...], tuple[Object, Object]] = {}
        for rule in rules:
            if (variables := _variables_if_due(rule, trigger, cluster, case)) is None:
                continue
            for find, guard, subresource in rule.targets:
                for found in find(variables):
                    metadata = found["metadata"]
                    key = found["kind"], metadata.get("namespace", ""), metadata["name"], subresource
                    stored, before = edits.get(key, (found, found))
                    if (after := _edited_safely(name, rule, guard, before, variables, case)) is not before:
                        edits[key] = stored, after
            # Stopping only after an edit would let the next sweep go on to the next rule.
            if only_one:
                break
        return [operation_for(*pair, key[-1]) for key, pair in edits.items() if not same(*pair)]

    def outlines() -> Iterator["Outline"]:
        # Imported here, since only the commands need it and the functions start faster without it.
        from kubegraft.frontends.kyverno.outline import outlines_of

        return outlines_of([rule.compiled for rule in rules], case)

    return FollowUp(operations, swept=rules[0].swept, outlines=outlines)
