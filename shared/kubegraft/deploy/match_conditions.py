"""The match condition that keeps a write in the API server unless some rule of an entry could act on it.

The API server ANDs an entry's conditions and takes at most 64, so all the rules go into one, joined by OR.
It judges the object as it arrives. That is enough for a rule that selects what an earlier one sets: if no
rule matches to begin with, nothing is set.

The condition may let through more than the rules need, but never less. It must never fail either, since
that would refuse the write. So it lets through whatever has an unexpected type or length.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from kubegraft import limits
from kubegraft.deploy.cel_text import (
    TRUE,
    all_of,
    any_of,
    any_of_many,
    fits,
    generic_operations,
    is_one_of,
    let,
    literal,
    names_in,
)
from kubegraft.globs import glob_matches, is_glob
from kubegraft.kube.kinds import Kind
from kubegraft.kube.namespaces import SYSTEM_NAMESPACES
from kubegraft.kube.workloads import TEMPLATE_PATHS
from kubegraft.patch.inject.model import SWITCH
from kubegraft.patch.inject.status import STATUS
from kubegraft.rules.footprint import Field
from kubegraft.rules.scope import Scope
from kubegraft.rules.selectors import Requirement

# A regular expression costs a fortieth of its length times that of the text. With no text longer than
# this, a condition of limits.CONDITION_LENGTH stays below the 1,000,000 that the API server allows.
_LONGEST_TEXT = 253
# Any other text may turn out to opt in, which is for the function to say.
_OPT_OUTS = [
    form for word in ("false", "no", "n", "off", "disabled") for form in (word, word.title(), word.upper())
]


class OptIn(NamedTuple):
    """A rule that only injects, and lets a pod's annotations say whether to.

    A pod that does not opt in is not sent, so an expression that would fail on it fails only offline.
    """

    rule_name: str
    is_default: bool


class Clause(NamedTuple):
    """One way in which a write may concern a rule."""

    scope: Scope
    opt_in: OptIn | None = None


class Selected(NamedTuple):
    """What an entry's selectors have made sure of, so that its condition need not."""

    labels: Collection[Requirement]
    # Every clause is for each of these namespaces, and the entry is for no other.
    has_namespaces: bool
    excluded_namespaces: Collection[str]


class _Variable(NamedTuple):
    value: str
    # CEL that is true if the value cannot safely be tested, in which case the write is let through.
    is_unusual: str


def _map_at(field: Field) -> str:
    return f"object.?{'.?'.join(field)}.orValue({{}})"


def _is_unusual_text(value: str) -> str:
    return f"type({value}) != string || size({value}) > {_LONGEST_TEXT}"


_NAME = "object.?metadata.?name.orValue('') != '' ? object.metadata.name : "
_NAME += "object.?metadata.?generateName.orValue('')"
_NAMESPACE = "request.?namespace.orValue('')"
# A request for a Namespace is judged by that Namespace's name.
_NAMESPACE_OR_OWN_NAME = (
    f"request.resource.resource == 'namespaces' && request.resource.group == '' ? ({_NAME}) : {_NAMESPACE}"
)
_VARIABLES = {
    "_namespace": _Variable(_NAMESPACE, _is_unusual_text("_namespace")),
    "_namespace_or_own_name": _Variable(_NAMESPACE_OR_OWN_NAME, _is_unusual_text("_namespace_or_own_name")),
    "_name": _Variable(_NAME, _is_unusual_text("_name")),
    "_generate_name": _Variable(
        "object.?metadata.?generateName.orValue('')", _is_unusual_text("_generate_name")
    ),
    "_labels": _Variable(_map_at(("metadata", "labels")), "type(_labels) != map"),
    "_old_labels": _Variable(
        "oldObject == null ? object.?metadata.?labels.orValue({}) : oldObject.?metadata.?labels.orValue({})",
        "type(_old_labels) != map",
    ),
    "_annotations": _Variable(_map_at(("metadata", "annotations")), "type(_annotations) != map"),
}
# The tests of the clauses, by the test of their kind and operation, and by the place of the pod if they
# read an opt-in there.
_Groups: TypeAlias = dict[tuple[str, Field | None], list[str]]


def match_condition(clauses: Sequence[Clause], selected: Selected, longest: int) -> str | None:
    """The condition's CEL, or None if the entry's other fields already select as narrowly.

    If it would be too large, the tests of objects are left out, and failing that the whole condition is.
    """
    coarse = [Clause(clause.scope.without_object_tests()) for clause in clauses]
    for attempt in (clauses, coarse):
        groups = _grouped_tests(attempt, selected)
        if _needs_no_condition(groups):
            return None
        expression = _expression(groups, any_of_many)
        # Tables shorten the text but not the work, so the cost is judged by the length without them.
        is_short = len(_expression(groups, any_of)) <= limits.CONDITION_LENGTH and len(expression) <= longest
        if is_short and generic_operations(expression) <= limits.CONDITION_OPERATIONS:
            return expression
    return None


def template_path_of(kind: Kind) -> Field | None:
    """Where the pod is. It is None for a custom kind, in which that place may hold anything."""
    return TEMPLATE_PATHS.get(kind.name) if kind.built_in() and not kind.subresource else None


def _grouped_tests(clauses: Sequence[Clause], selected: Selected) -> _Groups:
    groups: _Groups = {}
    selects_requests = _is_for_one_resource(clauses)
    for scope, opt_in in clauses:
        tests = [*_object_tests(scope, selected), *_namespace_tests(scope, selected)]
        kinds_by_path: dict[Field | None, list[Kind]] = {}
        for kind in scope.kinds:
            kinds_by_path.setdefault(template_path_of(kind) if opt_in else None, []).append(kind)
        for path, kinds in kinds_by_path.items():
            wanted = _opt_in_test(opt_in) if opt_in and path is not None else TRUE
            request_test = TRUE if selects_requests else _request_test(kinds, scope.operations)
            groups.setdefault((request_test, path), []).append(all_of([*tests, wanted]))
    return groups


def _is_for_one_resource(clauses: Sequence[Clause]) -> bool:
    """If so, the entry's `rules` let no other kind or operation through."""
    requests = {(kind, frozenset(scope.operations)) for scope, _ in clauses for kind in scope.kinds}
    return len(requests) == 1 and all(kind.built_in() and not kind.subresource for kind, _ in requests)


def _expression(groups: _Groups, join: Callable[[Iterable[str]], str]) -> str:
    return _with_variables(
        any_of(
            all_of([request_test, join(tests) if path is None else _with_pod(path, join(tests))])
            for (request_test, path), tests in groups.items()
        )
    )


def _needs_no_condition(groups: _Groups) -> bool:
    """Whether each kind has a rule that takes all that the entry selects."""
    unconditional = {request_test for (request_test, _), tests in groups.items() if TRUE in tests}
    return all(request_test in unconditional for request_test, _ in groups)


def _with_variables(body: str) -> str:
    words = names_in(body)
    for name, variable in _VARIABLES.items():
        if name in words:
            body = let(name, variable.value, f"{variable.is_unusual} || {body}")
    return body


def _request_test(kinds: Sequence[Kind], operations: Sequence[str]) -> str:
    return all_of([any_of(map(_kind_test, kinds)), is_one_of("request.operation", sorted(operations))])


def _kind_test(kind: Kind) -> str:
    subresource = fits("request.?subResource.orValue('')", [kind.subresource])
    if served := kind.built_in():
        plurals, groups = sorted({each.plural for each in served}), sorted({each.group for each in served})
        tests = [is_one_of("request.resource.resource", plurals), is_one_of("request.resource.group", groups)]
    else:
        tests = [
            # A request for a subresource may have another kind than the object that it belongs to.
            TRUE if kind.subresource else fits("request.kind.kind", [kind.name]),
            fits("request.resource.resource", [kind.resource or "*"]),
            fits("request.resource.group", [kind.group]),
        ]
    return all_of([*tests, subresource])


def _namespace_tests(scope: Scope, selected: Selected) -> Iterator[str]:
    if selected.has_namespaces:
        return
    may_be_namespace = any(
        glob_matches(kind.name, "Namespace") or not kind.built_in() for kind in scope.kinds
    )
    namespace = "_namespace_or_own_name" if may_be_namespace else "_namespace"
    if scope.namespaces:
        yield fits(namespace, scope.namespaces)
    left_alone = [name for name in SYSTEM_NAMESPACES if name not in scope.namespaces]
    excluded = [
        # No glob excludes an object that is in no namespace.
        glob if glob.strip("*") else "?*"
        for glob in (*filter(None, scope.exclude_namespaces), *left_alone)
        if glob not in selected.excluded_namespaces and _may_reach(scope, glob)
    ]
    if excluded:
        yield f"!({fits(namespace, excluded)})"


def _may_reach(scope: Scope, excluded: str) -> bool:
    wanted = scope.namespaces or ("*",)
    return is_glob(excluded) or any(glob_matches(glob, excluded) for glob in wanted)


def _object_tests(scope: Scope, selected: Selected) -> Iterator[str]:
    for requirement in scope.selector:
        if requirement not in selected.labels:
            variables = ("_labels", "_old_labels") if scope.selects_old_object else ("_labels",)
            yield any_of(_label_test(variable, requirement) for variable in variables)
    for key, glob in scope.annotations.items():
        yield _entry_test("_annotations", key, () if is_glob(glob) else (glob,))
        if is_glob(glob):
            value = f"_annotations[{literal(key)}]"
            yield any_of([_is_unusual_text(value), fits(value, [glob])])
    if scope.names:
        variables = ("_name", "_generate_name") if scope.tries_generate_name else ("_name",)
        yield any_of(fits(variable, scope.names) for variable in variables)


def _label_test(labels: str, requirement: Requirement) -> str:
    test = _entry_test(labels, requirement.key, requirement.values)
    return test if requirement.operator in ("In", "Exists") else f"!({test})"


def _entry_test(entries: str, key: str, values: Sequence[str]) -> str:
    """Whether a map has the key, with one of the values if any are given."""
    has_key = f"{literal(key)} in {entries}"
    return all_of([has_key, is_one_of(f"{entries}[{literal(key)}]", values)]) if values else has_key


def _opt_in_test(opt_in: OptIn) -> str:
    own_switch = literal(f"{SWITCH}.{opt_in.rule_name}")
    otherwise = "!_opts_out" if opt_in.is_default else "_opts_in"
    return f"({own_switch} in _pod ? !(_pod[{own_switch}] in _refusals) : {otherwise})"


def _with_pod(template_path: Field, body: str) -> str:
    """Defines what `_opt_in_test` reads. A pod with a status may hold an injection that has to go."""
    switch = literal(SWITCH)
    variables = {
        "_opts_in": f"{switch} in _pod && !_opts_out",
        "_opts_out": f"{switch} in _pod && _pod[{switch}] in _refusals",
        "_refusals": f"[{', '.join(map(literal, dict.fromkeys(_OPT_OUTS)))}]",
    }
    for name, value in variables.items():
        if name in names_in(body):
            body = let(name, value, body)
    annotations = _map_at((*template_path, "metadata", "annotations"))
    return let("_pod", annotations, f"{literal(STATUS)} in _pod || {body}")
