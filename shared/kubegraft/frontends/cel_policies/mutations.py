"""The two kinds of mutation: an ApplyConfiguration and a JSONPatch."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

from kubegraft.documents.document import Document
from kubegraft.errors import EditError
from kubegraft.expressions.cel.compile import Program
from kubegraft.expressions.cel.results import to_json
from kubegraft.expressions.cel.values import TypedObject, Value, type_name
from kubegraft.frontends.cel_policies.activation import Activation
from kubegraft.frontends.cel_policies.expressions import Expressions
from kubegraft.frontends.cel_policies.spec import Mutation
from kubegraft.patch.apply_configuration import apply_configuration
from kubegraft.patch.json_patch.parse import PatchItem, parse_json_patch
from kubegraft.patch.server_json_patch import FailedTestError, apply_as_server
from kubegraft.values import ABSENT, Json, Object, same

Result = TypeVar("Result")

_FIELDS = {"ApplyConfiguration": "applyConfiguration", "JSONPatch": "jsonPatch"}


class CompiledMutation(NamedTuple):
    # As messages name it, such as mutations[0].
    title: str
    is_json_patch: bool
    program: Program
    # Gives the activation's `object` with the mutation, or the very same one if it changes nothing.
    apply: Callable[[Activation], Object]


def is_object_type(name: str) -> bool:
    return name in ("JSONPatch", "Object") or name.startswith("Object.")


def compile_mutations(
    written: Sequence[Mutation],
    document: Document,
    expressions: Expressions,
    *,
    replaces_atomic: bool = False,
) -> list[CompiledMutation]:
    compiled = []
    for index, mutation in enumerate(written):
        where, field = document.at(index), _FIELDS[mutation.patch_type]
        if [name for name in _FIELDS.values() if where.value.get(name) is not None] != [field]:
            raise where.error((), f"the patchType {mutation.patch_type} needs {field}, and nothing else")
        program = expressions.compile(where.at(field, "expression"))
        is_json_patch = mutation.patch_type == "JSONPatch"
        apply = _json_patch(program) if is_json_patch else _apply_configuration(program, replaces_atomic)
        compiled.append(CompiledMutation(f"mutations[{index}]", is_json_patch, program, apply))
    return compiled


def _apply_configuration(program: Program, replaces_atomic: bool) -> Callable[[Activation], Object]:
    configuration = _converted(program, _as_configuration)
    return lambda activation: apply_configuration(
        activation["object"], configuration(activation), replaces_atomic=replaces_atomic
    )


def _json_patch(program: Program) -> Callable[[Activation], Object]:
    items = _converted(program, _as_patch)

    def apply(activation: Activation) -> Object:
        before: Object = activation["object"]
        try:
            after = apply_as_server(before, items(activation))
        except FailedTestError:
            # As in the API server, a failed `test` discards this one mutation, without a warning.
            return before
        if type(after) is not dict:
            raise EditError("the result is not an object")
        return before if same(before, after) else after

    return apply


def _converted(program: Program, convert: Callable[[Value], Result]) -> Callable[[Activation], Result]:
    """A constant is converted once, unless that fails: its failure is then subject to the failurePolicy."""
    if program.constant is not ABSENT:
        with suppress(EditError):
            result = convert(program.constant)
            return lambda _: result
    return lambda activation: convert(program.evaluate(activation))


def _as_configuration(result: Value) -> Object:
    if type(result) is not TypedObject:
        raise EditError(
            f"the expression has to give an Object{{...}}, and gave a value of type {type_name(result)}"
        )
    configuration: Object = to_json(result, named="Object")
    return configuration


def _as_patch(result: Value) -> list[PatchItem]:
    if type(result) is not list or any(type_name(item) != "JSONPatch" for item in result):
        raise EditError("the expression has to give a list of JSONPatch{...}")
    return parse_json_patch(
        [{member: _as_member(value) for member, value in item.items()} for item in result]
    )


def _as_member(value: Value) -> Json:
    """A patch's object literal may have any type name, but those nested in it are checked against that."""
    if type(value) is str:
        return value
    return to_json(value, named=value.type_name if type(value) is TypedObject else "")
