"""`match` and `exclude`: which requests a policy's rule is for."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from msgspec.structs import replace

from kubegraft.errors import InputError
from kubegraft.frontends.kyverno.match.namespace_cases import Case, namespace_requirements
from kubegraft.frontends.kyverno.match.subjects import compile_caller_test
from kubegraft.frontends.kyverno.spec import Filter, PolicyRule, Resources
from kubegraft.globs import glob_matches, is_glob
from kubegraft.kube.kinds import Kind
from kubegraft.kube.namespaces import SYSTEM_NAMESPACES
from kubegraft.rules.model import Context
from kubegraft.rules.scope import kind_of, name_of, namespace_of
from kubegraft.rules.selectors import Selector
from kubegraft.values import Json, Object, dig, dig_map

_VERSION = r"v[0-9][a-z0-9]*|\*"
# The lazy ?? makes `*/*` every kind with every subresource, and `*/Pod` a Pod of any version.
_KIND = re.compile(rf"(?:(?:([-.a-z0-9*]*)/)??({_VERSION})/)??([A-Z*?][A-Za-z0-9*?]*)(?:[/.]([a-z]+|\*))?")


@dataclass(slots=True)
class Candidate:
    """What the filters judge."""

    subject: Object
    context: Context
    case: Case
    kind: Kind
    namespace: str

    @classmethod
    def of(cls, subject: Object, context: Context, case: Case) -> "Candidate":
        return cls(subject, context, case, kind_of(context.request), namespace_of(context.request))


_Test: TypeAlias = Callable[[Candidate], bool]


def parse_kinds(written: tuple[str, ...]) -> list[Kind]:
    kinds = []
    for text in written:
        found = _KIND.fullmatch(text)
        if found is None:
            raise InputError(f"{text!r} is not of the form [[group/]version/]Kind[/subresource]")
        group, version, name, subresource = found.groups()
        kinds.append(Kind("*" if group is None else group, version or "*", name, subresource or ""))
        if name == "Pod" and not subresource:
            kinds.append(kinds[-1]._replace(subresource="ephemeralcontainers"))
    return kinds


def names_in(resources: Resources) -> tuple[str, ...]:
    return resources.names or ((resources.name,) if resources.name else ())


def _fits_any(globs: tuple[str, ...], text: str) -> bool:
    return any(glob_matches(glob, text) for glob in globs)


def _has_entries(wanted: Mapping[str, str], entries: Mapping[str, Json]) -> bool:
    """Both the keys and the values are globs."""
    return all(
        any(
            type(entries.get(name)) is str and glob_matches(key, name) and glob_matches(value, entries[name])
            for name in (entries if is_glob(key) else [key])
        )
        for key, value in wanted.items()
    )


def compile_selector(selector: Selector) -> Callable[[Object], bool]:
    for requirement in selector.match_expressions:
        if problem := requirement.problem():
            raise InputError(problem)
    return lambda labels: (
        _has_entries(selector.match_labels, labels)
        and all(requirement.holds(labels) for requirement in selector.match_expressions)
    )


def filter_name(rule_name: str, block: str, index: int) -> str:
    """What identifies a filter in the path of a webhook entry, and so from one deploy to the next."""
    return f"{rule_name}/{block}/{index}"


def _resource_tests(wanted: Resources, name: str) -> Iterator[tuple[str, _Test]]:
    if kinds := parse_kinds(wanted.kinds):
        yield "kinds", lambda it: any(kind.covers(it.kind) for kind in kinds)
    if wanted.operations:
        yield "operations", lambda it: it.context.request["operation"] in wanted.operations
    if names := names_in(wanted):
        yield "names", lambda it: _fits_any(names, name_of(it.subject))
    if wanted.namespaces:
        yield "namespaces", lambda it: _fits_any(wanted.namespaces, it.namespace)
    if wanted.annotations:
        yield (
            "annotations",
            lambda it: _has_entries(wanted.annotations, dig_map(it.subject, "metadata", "annotations")),
        )
    if wanted.selector:
        selects = compile_selector(wanted.selector)
        yield "selector", lambda it: selects(dig_map(it.subject, "metadata", "labels"))
    if wanted.namespace_selector:
        requirements = namespace_requirements(wanted.namespace_selector)
        yield (
            "namespaceSelector",
            lambda it: not it.kind.is_namespace and it.case.selects(requirements, name, it.namespace),
        )


def _compile_filter(written: Filter, name: str, *, without_caller: bool) -> Callable[[Candidate], str | None]:
    """Returns a function that names the first field of the filter that a candidate fails, or gives None.

    `without_caller` says whether subjects and roles hold for a request that names no user.
    """
    tests = list(_resource_tests(written.resources, name))
    if written.names_callers:
        is_caller = compile_caller_test(written)

        def caller_fits(it: Candidate) -> bool:
            has_caller = dig(it.context.request, "userInfo", "username")
            return is_caller(it.context) if has_caller else without_caller

        tests.append(("subjects and roles", caller_fits))
    return lambda candidate: next((field for field, holds in tests if not holds(candidate)), None)


def compile_exception_filter(written: Filter, name: str) -> _Test:
    """Unlike in a policy, Pod leaves ephemeral containers out, and a Namespace passes a namespaceSelector."""
    resources = written.resources
    kinds = [parse_kinds((text,))[0] for text in resources.kinds]
    only_selector = Filter(Resources(namespace_selector=resources.namespace_selector))
    other_fields = replace(written, resources=replace(resources, kinds=(), namespace_selector=None))
    unmet_selector = _compile_filter(only_selector, name, without_caller=False)
    unmet_field = _compile_filter(other_fields, name, without_caller=False)
    return lambda it: (
        (not kinds or any(kind.covers(it.kind) for kind in kinds))
        and (it.kind.is_namespace or unmet_selector(it) is None)
        and unmet_field(it) is None
    )


def compile_match(rule: PolicyRule, own_namespace: str) -> Callable[[Candidate], str | None]:
    """Gives the reason why a candidate is not for the rule, or None."""
    match, exclude = rule.match, rule.exclude
    for block in (match, exclude):
        if sum(map(bool, (block.any, block.all, block.own != Filter()))) > 1:
            raise InputError("match and exclude take only one of any, all and resources")
    wanted = [
        _compile_filter(each, filter_name(rule.name, "match", at), without_caller=True)
        for at, each in enumerate(match.filters)
    ]
    unwanted = [
        _compile_filter(each, filter_name(rule.name, "exclude", at), without_caller=False)
        for at, each in enumerate(exclude.filters)
    ]
    named = {own_namespace, *(name for each in match.filters for name in each.resources.namespaces)}
    needs = all if match.all else any
    excludes = all if exclude.all else any

    def mismatch(candidate: Candidate) -> str | None:
        if own_namespace and (candidate.namespace != own_namespace or candidate.kind.is_namespace):
            return f"the Policy is for objects in {own_namespace}"
        if candidate.namespace in SYSTEM_NAMESPACES and candidate.namespace not in named:
            return f"{candidate.namespace} is left alone unless `namespaces` names it"
        unmet = [unmet_field(candidate) for unmet_field in wanted]
        if not needs(field is None for field in unmet):
            return f"no match for {' or '.join(dict.fromkeys(filter(None, unmet)))}"
        if unwanted and excludes(unmet_field(candidate) is None for unmet_field in unwanted):
            return "it is excluded"
        return None

    return mismatch
