"""Spec strings, such as `hq(inner=pdprox(variant=primal))`. They are parsed and never evaluated."""

import ast
from functools import lru_cache
from keyword import iskeyword
from math import inf
from typing import Any, NamedTuple

from svmkit.base.errors import InputError

_CONSTANTS = {"inf": inf, "true": True, "false": False}


class Spec(NamedTuple):
    """A part's name and arguments. A part among the arguments stays a spec string."""

    name: str
    positional: tuple[Any, ...]
    named: dict[str, Any]


@lru_cache(maxsize=1024)
def parse(text: str) -> Spec:
    """Read `name` or `name(value, key=value)`."""
    if "(" not in text:
        return Spec(text.strip(), (), {})
    node = _tree(text)
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
        raise _unreadable(text, "it is not a name with arguments")
    named = {str(keyword.arg): _value(keyword.value, text) for keyword in node.keywords if keyword.arg}
    if len(named) < len(node.keywords):
        raise _unreadable(text, "each argument needs a name of its own")
    return Spec(node.func.id, tuple(_value(argument, text) for argument in node.args), named)


def parse_value(text: str) -> Any:
    """Read one argument: a number, a word, a quoted string, a list or a spec."""
    return _value(_tree(text), text)


def write(value: Any) -> str:
    """The text that `parse_value` reads back as the value."""
    if isinstance(value, str):
        plain = value.isidentifier() and value not in _CONSTANTS and not iskeyword(value)
        return value if plain else repr(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(write, value))}]"
    return str(value).removesuffix(".0")


def _tree(text: str) -> ast.expr:
    try:
        return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise _unreadable(text, getattr(error, "msg", "it is not well formed")) from None


def _value(node: ast.expr, text: str) -> Any:
    match node:
        case ast.Constant(value=int() | float() | str() | None):
            return node.value
        case ast.Name(id=word):
            return _CONSTANTS.get(word, word)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return tuple(_value(item, text) for item in items)
        case ast.Dict(keys=keys, values=values) if all(
            isinstance(k, ast.Constant | ast.Name | ast.UnaryOp) for k in keys
        ):
            return {_value(key, text): _value(value, text) for key, value in zip(keys, values, strict=True) if key}
        case ast.Call(func=ast.Name()):
            return ast.unparse(node)
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            if isinstance(number := _value(operand, text), int | float):
                return -number if isinstance(sign, ast.USub) else number
        case ast.BinOp(op=ast.Div()):
            above, below = _value(node.left, text), _value(node.right, text)
            if isinstance(above, int | float) and isinstance(below, int | float) and below:
                return above / below
    raise _unreadable(text, f"{ast.unparse(node)} is not a number, a word, a quoted string, a list or a part")


def _unreadable(text: str, reason: str) -> InputError:
    return InputError(f"Cannot read {text!r}: {reason}. A part is written as in pinball(tau=0.3).")
