"""The functions that every expression may call. Each module has a table of them, and here they are joined.

To add a function, add a line to the table that ends its module, and a case to a `.txt` file in
tests/expressions/cel/. The function must raise EvaluationError without quoting its arguments, and report to
budget.py if its work grows with them. compile.py shows how a policy format adds functions of its own.
"""

from collections.abc import Callable

from kubegraft.expressions.cel.calls import Signature
from kubegraft.expressions.cel.library import (
    addresses,
    conversions,
    encodings,
    formatting,
    images,
    kyverno,
    lists,
    mathematics,
    named_formats,
    operators,
    optionals,
    quantities,
    regexes,
    strings,
    times,
    urls,
    versions,
)
from kubegraft.expressions.cel.values import TYPE_NAMES, Optional, Type, Value
from kubegraft.expressions.regexes import compile_stated_regex

_LIBRARIES = (
    *(operators, conversions, optionals, times),
    *(strings, formatting, regexes, encodings, lists, mathematics),
    *(quantities, versions, urls, addresses, named_formats, images, kyverno),
)

FUNCTIONS: dict[str, dict[Signature, Callable[..., Value]]] = {}
for _library in _LIBRARIES:
    for _name, _overloads in _library.FUNCTIONS.items():
        FUNCTIONS.setdefault(_name, {}).update(_overloads)

_NAMED_TYPES = (Type, Optional, times.Timestamp, times.Duration, addresses.Ip, addresses.Cidr)
# The types that an expression may name, as in `type(x) == string`.
TYPES = {*TYPE_NAMES.values(), *(kind.type_name for kind in _NAMED_TYPES)}

# These take any number of arguments, which reach them as one list.
VARIADIC = frozenset({"math.greatest", "math.least"})

# Their results differ from call to call.
UNREPEATABLE = frozenset({"random", "random.random", "time.now"})

# An argument that is checked at load if it is a literal string: its index, counting a method's target.
LOAD_CHECKS: dict[str, tuple[int, Callable[[str], object]]] = {
    **dict.fromkeys(["matches", ".matches", ".find", ".findAll"], (1, compile_stated_regex)),
    **dict.fromkeys(["regex.extract", "regex.extractAll", "regex.replace"], (1, compile_stated_regex)),
    "duration": (0, times.parse_duration_text),
    "timestamp": (0, times.parse_timestamp),
}

# Names that Kubernetes or Kyverno has, each with the message that refuses it.
UNSUPPORTED = {
    name: f"{name} is not supported: {reason}"
    for name, reason in {
        "authorizer": "a webhook is not told what a user may do",
        "http": "rules make no HTTP calls",
        "globalContext": "there is no controller to keep the entries",
        "image.GetMetadata": "only a MutatingPolicy has it",
        "image.getMetadata": "only a MutatingPolicy has it",
        "x509": "only JMESPath's x509_decode reads certificates",
        "gzip": "nothing is compressed or decompressed",
    }.items()
}
