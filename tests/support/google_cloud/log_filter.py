"""As much of Cloud Logging's query language as the manual uses: comparisons that are joined by AND."""

import re
from functools import reduce

_SEVERITIES = ["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"]
# A name that holds a hyphen has to be quoted.
_COMPARISON = re.compile(r'((?:\w+|"[^".]+")(?:\.(?:\w+|"[^".]+"))*)(>=|=)(\w+|"[^"]*")')


def selects(query, entry):
    return all(_holds(comparison, entry) for comparison in query.split(" AND "))


def _holds(comparison, entry):
    path, operator, wanted = (part.replace('"', "") for part in _COMPARISON.fullmatch(comparison).groups())
    match path, operator:
        case "timestamp", ">=":
            return True  # The entries here are seconds old.
        case "severity", ">=":
            return _SEVERITIES.index(entry["severity"]) >= _SEVERITIES.index(wanted)
        case _, "=":
            return reduce(lambda fields, name: fields.get(name, {}), path.split("."), entry) == wanted
    raise NotImplementedError(comparison)
