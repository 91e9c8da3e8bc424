"""The URL path of a webhook entry, which tells `mutate` which rules to run.

A function is deployed before its entries are, so for a while it is called at paths that were made from the
previous version of the rules. A path therefore gives both the entry's namespace selector and the names of
its rules, and reaches a rule that has kept either one:

    /rules/IDS                    for the rules that have no namespace selector
    /selector/DIGEST/rules/IDS    for the others

The path of an entry for rules in audit mode starts with /audit, so a rule that changes its mode is found
by its name too. That of an entry for rules with a reinvocation policy of their own starts with /policy.
A path that has neither start and ends before /rules reaches all the rules by their selector alone.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache, partial

from kubegraft import limits
from kubegraft.rules.engine import Engine, engines_by_path
from kubegraft.rules.model import AUDIT_PATH, POLICY_PATH, Rule
from kubegraft.values import short_hash

_BEFORE_IDS = "/rules/"
# Hexadecimal, since Cloud Run reserves some paths that end in z.
_ID_LENGTH = 8
_LONGEST_PATH = 100 + limits.NAMES_IN_A_PATH * _ID_LENGTH


def entry_path(rules: Sequence[Rule]) -> str:
    """The path for rules that share a namespace selector."""
    by_selector = rules[0].path
    ids = sorted({_id_of(rule, part) for rule in rules for part in ("", *rule.holding_parts)})
    if len(ids) > limits.NAMES_IN_A_PATH:
        return by_selector
    return by_selector.rstrip("/") + _BEFORE_IDS + "".join(ids)


def _id_of(rule: Rule, part: str = "") -> str:
    return short_hash(f"{rule.name}/{part}", _ID_LENGTH)


class Routes:
    """Finds the engine for a path, whichever version of the rules the path was made from."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = [rule for rule in rules if rule.edit]
        self._by_selector = {"/": Engine([])} | engines_by_path(rules)
        self._in_either_mode = {
            path: _engine_at(path, self._reached_by_selector(path))
            for path in {rule.scope.path for rule in self._rules if rule.path != rule.scope.path}
        }
        # Anyone may make paths up, so few are remembered.
        self._moved = lru_cache(maxsize=256)(self._find_moved)
        self._mixed_engine = lru_cache(maxsize=16)(self._build_mixed_engine)

    def engine_for(self, path: str) -> Engine | None:
        """None if the path leads to no rule any more."""
        if engine := self._in_either_mode.get(path) or self._by_selector.get(path):
            return engine
        selector_path, _, ids = path.partition(_BEFORE_IDS)
        if not ids or len(path) > _LONGEST_PATH:
            return None
        selector_path = selector_path or "/"
        if self._moved(selector_path, ids):
            return self._mixed_engine(selector_path, ids)
        return self._by_selector.get(selector_path)

    def _reached_by_selector(self, path: str) -> list[Rule]:
        rules = [rule for rule in self._rules if rule.scope.path == path]
        own = self._by_selector.get(path)
        if own and own.rules and entry_path(own.rules) == path:
            # An entry with too many names has this very path, and must not run the policies a second time.
            return [rule for rule in rules if not rule.path.startswith(POLICY_PATH)]
        return rules

    @cached_property
    def _positions_by_id(self) -> dict[str, int]:
        return {_id_of(rule): position for position, rule in enumerate(self._rules)}

    def _find_moved(self, selector_path: str, ids: str) -> frozenset[int]:
        """The positions of the rules that the path names, but that now have another selector or mode."""
        staying = {rule.name for rule in self._rules if rule.path == selector_path}
        named = (self._positions_by_id[each] for each in self._positions_by_id.keys() & _split(ids))
        return frozenset(position for position in named if self._rules[position].name not in staying)

    def _build_mixed_engine(self, selector_path: str, ids: str) -> Engine:
        moved, named = self._moved(selector_path, ids), _split(ids)
        rules = []
        for position, rule in enumerate(self._rules):
            if position in moved:
                rules.append(rule.in_other_entry(partial(_is_among, named, rule)))
            elif rule.path == selector_path:
                rules.append(rule)
        return _engine_at(selector_path, rules)


def _engine_at(path: str, rules: list[Rule]) -> Engine:
    """Outside an audit entry, leaves out the audit rules with lookups: a timeout could refuse the write."""
    if path.startswith(AUDIT_PATH):
        return Engine(rules)
    return Engine([rule for rule in rules if not (rule.is_audit and rule.lookups_at_admission)])


def _split(ids: str) -> set[str]:
    return {ids[start : start + _ID_LENGTH] for start in range(0, len(ids), _ID_LENGTH)}


def _is_among(ids: set[str], rule: Rule, part: str) -> bool:
    return _id_of(rule, part) in ids
