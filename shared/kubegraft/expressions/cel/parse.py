"""A recursive-descent parser for CEL's grammar, with its optional syntax.

A name with a leading dot, such as `.object`, is not supported.
"""

import math
from collections.abc import Callable
from typing import TypeVar

from kubegraft import limits
from kubegraft.expressions.cel import syntax
from kubegraft.expressions.cel.errors import CompileError, Position
from kubegraft.expressions.cel.syntax import Entry, Node, Operation
from kubegraft.expressions.cel.tokens import Token, string_value, tokenize
from kubegraft.expressions.cel.values import MAX_INT, MAX_UINT, MIN_INT, Uint

_Item = TypeVar("_Item")

# From the loosest to the tightest.
_BINARY_OPERATORS = ["||", "&&", "== != < <= > >= in", "+ -", "* / %"]
_PRECEDENCE = {operator: rank for rank, row in enumerate(_BINARY_OPERATORS) for operator in row.split()}
_CONSTANTS = {"true": True, "false": False, "null": None}
_KEYWORDS = {*_CONSTANTS, "in"}
_TOO_DEEP = f"the expression is nested more than {limits.CEL_NESTING} deep"


def parse(text: str) -> Node:
    if len(text) > limits.CEL_LENGTH:
        raise CompileError(Position(1, 1), f"the expression is longer than {limits.CEL_LENGTH:,} characters")
    parser = _Parser(text)
    tree = parser.expression()
    if parser.next.kind != "end":
        raise parser.unexpected("an operator or the end of the expression")
    _check_depth(tree)
    return tree


def _check_depth(tree: Node) -> None:
    """A chain such as `a + b + c` makes the tree deep, although the parser reads it in a loop."""
    level = [tree]
    for _ in range(limits.CEL_NESTING):
        level = [child for node in level for child in syntax.children(node)]
    if level:
        raise CompileError(level[0].position, _TOO_DEEP)


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = tokenize(text)
        self._depth = 0
        self.next = next(self._tokens)

    def unexpected(self, expected: str) -> CompileError:
        descriptions = {"end": "the end of the expression", "string": "a string"}
        found = descriptions.get(self.next.kind, repr(self.next.text[:40]))
        return CompileError(self.next.position, f"expected {expected}, but found {found}")

    def _take(self) -> Token:
        token, self.next = self.next, next(self._tokens, self.next)
        return token

    def _accept(self, symbol: str) -> Token | None:
        return self._take() if self.next.text == symbol else None

    def _expect(self, symbol: str) -> None:
        if not self._accept(symbol):
            raise self.unexpected(repr(symbol))

    def expression(self) -> Node:
        branches = []
        node = self._binary(0)
        while mark := self._accept("?"):
            branches.append((mark.position, node, self._binary(0)))
            self._expect(":")
            node = self._binary(0)
        for position, condition, chosen in reversed(branches):
            node = Operation(position, "?:", (condition, chosen, node))
        return node

    def _binary(self, loosest: int) -> Node:
        """Every recursion of the parser passes through here."""
        self._depth += 1
        if self._depth > limits.CEL_NESTING:
            raise CompileError(self.next.position, _TOO_DEEP)
        node = self._unary()
        while (rank := _PRECEDENCE.get(self.next.text, -1)) >= loosest:
            operator = self._take()
            operands = [node, self._binary(rank + 1)]
            while operator.text in ("&&", "||") and self._accept(operator.text):
                operands.append(self._binary(rank + 1))
            node = Operation(operator.position, operator.text, tuple(operands))
        self._depth -= 1
        return node

    def _unary(self) -> Node:
        signs = []
        while self.next.text in ("!", "-"):
            signs.append(self._take())
        node: Node
        if signs and signs[-1].text == "-" and self.next.kind in ("integer", "double"):
            # The sign belongs to the number, or the smallest integer could not be written.
            node = self._number("-", signs.pop().position)
        else:
            node = self._primary()
        node = self._suffixes(node)
        for sign in reversed(signs):
            node = Operation(sign.position, sign.text, (node,))
        return node

    def _suffixes(self, node: Node) -> Node:
        while True:
            if self._accept("."):
                node = self._member(node)
            elif bracket := self._accept("["):
                optional = bool(self._accept("?"))
                node = syntax.Index(bracket.position, node, self.expression(), optional)
                self._expect("]")
            elif self.next.text == "{" and (type_name := syntax.dotted_name(node)):
                self._take()
                start = min(part.position for part in syntax.walk(node))
                node = syntax.ObjectLiteral(start, type_name, self._sequence(self._object_entry, "}"))
            else:
                return node

    def _member(self, operand: Node) -> Node:
        optional = bool(self._accept("?"))
        position, field = self.next.position, self._field_name()
        if not optional and self._accept("("):
            return syntax.Call(position, operand, field, self._sequence(self.expression, ")"))
        return syntax.Select(position, operand, field, optional)

    def _field_name(self) -> str:
        if self.next.kind not in ("name", "quoted_name") or self.next.text in _KEYWORDS:
            raise self.unexpected("the name of a field")
        return self._take().text.strip("`")

    def _primary(self) -> Node:
        position = self.next.position
        if self.next.kind in ("integer", "double"):
            return self._number("", position)
        if self.next.kind == "string":
            return syntax.Literal(position, string_value(self._take()))
        if self.next.text in _CONSTANTS:
            return syntax.Literal(position, _CONSTANTS[self._take().text])
        if self._accept("["):
            return syntax.ListLiteral(position, self._sequence(self._list_entry, "]"))
        if self._accept("{"):
            return syntax.MapLiteral(position, self._sequence(self._map_entry, "}"))
        if self._accept("("):
            node = self.expression()
            self._expect(")")
            return node
        if self.next.kind != "name" or self.next.text in _KEYWORDS:
            raise self.unexpected("a value")
        name = self._take().text
        if self._accept("("):
            return syntax.Call(position, None, name, self._sequence(self.expression, ")"))
        return syntax.Name(position, name)

    def _number(self, sign: str, position: Position) -> Node:
        token = self._take()
        if token.kind == "double":
            value = float(sign + token.text)
            fits = math.isfinite(value)
        else:
            digits = token.text.rstrip("uU")
            is_unsigned = digits != token.text
            # Python refuses to read thousands of digits, and 30 are too many already.
            value = int(sign + digits, 16) if "x" in digits else int(sign + (digits.lstrip("0")[:30] or "0"))
            fits = 0 <= value <= MAX_UINT if is_unsigned else MIN_INT <= value <= MAX_INT
            value = Uint(value) if is_unsigned else value
        if not fits:
            raise CompileError(position, "this number is out of range")
        return syntax.Literal(position, value)

    def _sequence(self, read_item: Callable[[], _Item], closing: str) -> tuple[_Item, ...]:
        items = []
        while not self._accept(closing):
            items.append(read_item())
            if self.next.text != closing and not self._accept(","):
                raise self.unexpected(f"',' or {closing!r}")
        return tuple(items)

    def _list_entry(self) -> Entry:
        position, optional = self.next.position, bool(self._accept("?"))
        return Entry(position, None, self.expression(), optional)

    def _map_entry(self) -> Entry:
        position, optional = self.next.position, bool(self._accept("?"))
        key = self.expression()
        self._expect(":")
        return Entry(position, key, self.expression(), optional)

    def _object_entry(self) -> Entry:
        position, optional = self.next.position, bool(self._accept("?"))
        key = syntax.Literal(self.next.position, self._field_name())
        self._expect(":")
        return Entry(position, key, self.expression(), optional)
