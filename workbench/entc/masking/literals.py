"""Recovers the values in text that no decoder accepts: printed Python objects, and embedded or truncated JSON."""

import re
from collections.abc import Iterator
from typing import Any

from entc.masking.escapes import unescape_string

_TOKEN_PATTERN = re.compile(
    r"""(?:(?<!\w)b?(?P<quote>["'])(?P<string>(?:(?!(?P=quote))[^\\\n]|\\.)*+)(?:(?P=quote)|\\?$)"""
    r"""|(?P<word>\w++))(?P<separator> *+[:=](?!=))?|(?P<open>[\[{(])|(?P<close>[\]})])|[,\n]""",
    re.ASCII | re.MULTILINE,
)


def iter_literals(text: str) -> Iterator[Any]:
    """Yield each outermost string, list or object in `text`, with only its strings, numbers and nested containers.

    Keyword arguments give an object. An unclosed string ends with its line, and an unclosed container with `text`.
    """
    containers: list[list[tuple[str | None, Any]]] = []
    """The open containers, each as the key, if any, and the value of its members."""
    parent_keys: list[str | None] = []
    key = None
    for token in _TOKEN_PATTERN.finditer(text):
        value = token["word"] or token["string"]
        if token["open"]:
            containers.append([])
            parent_keys.append(key)
        elif containers and token["close"]:
            yield from _close_container(containers, parent_keys.pop())
        elif containers and not token["separator"] and (token["quote"] or (value and value.isdigit())):
            containers[-1].append((key, unescape_string(value)))
        elif token["quote"] and not token["separator"]:
            yield {key or "": unescape_string(value)}
        key = unescape_string(value) if token["separator"] else None
    while containers:
        yield from _close_container(containers, parent_keys.pop())


def _close_container(containers: list[list[tuple[str | None, Any]]], key: str | None) -> Iterator[Any]:
    """Move the last of `containers` into the one before it as the member `key`, or yield it if there is none."""
    members = containers.pop()
    fields = {name: value for name, value in members if name is not None}
    items = [value for name, value in members if name is None]
    container = [fields, items] if fields and items else fields or items
    if containers:
        containers[-1].append((key, container))
    else:
        yield container
