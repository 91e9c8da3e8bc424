"""`$(./../name)`: a reference to another value in the same merge patch, resolved at load."""

import posixpath
import re
from collections.abc import Iterator

from kubegraft.errors import InputError
from kubegraft.expressions.go_format import as_text
from kubegraft.patch.strategic.patterns import split_anchor
from kubegraft.values import Json

# Anything else in $( ) is Kubernetes' own $(NAME), and stays.
_REFERENCE = re.compile(r"(?<!\\)\$\(([<>]=?|!)?((?:\.\.?/|/mutate/|/patchStrategicMerge/)[^ )]*)\)")
_ESCAPED = re.compile(r"\\(\$\(.[^ ]*?\))")


def _leaves(value: Json, path: str) -> Iterator[tuple[str, Json]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, f"{path}/{split_anchor(str(key))[1]}")
    else:
        yield path, value


def unescape_references(text: str) -> str:
    """Kyverno takes Kubernetes' `$(NAME)` for a reference unless a backslash comes first."""
    return _ESCAPED.sub(r"\1", text)


def resolve_references(patch: Json) -> Json:
    if "$(" not in as_text(patch):
        return patch
    root = "/patchStrategicMerge"
    leaves = dict(_leaves(patch, root))

    def look_up(found: re.Match[str], path: str) -> str:
        wanted = posixpath.normpath(posixpath.join(path, found[2].removeprefix("/mutate")))
        if wanted not in leaves:
            raise InputError(f"{found[0]} refers to nothing; write \\{found[0]} to keep it as text")
        return (found[1] or "") + as_text(leaves[wanted])

    def resolve(value: Json, path: str) -> Json:
        if type(value) is dict:
            return {key: resolve(item, f"{path}/{split_anchor(key)[1]}") for key, item in value.items()}
        if type(value) is list:
            return [resolve(item, f"{path}/{index}") for index, item in enumerate(value)]
        if type(value) is not str:
            return value
        return unescape_references(_REFERENCE.sub(lambda found: look_up(found, path), value))

    return resolve(patch, root)
