"""R's syntax trees, and R's way of matching a call's arguments."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

Node = dict[str, Any]
_R_WORDS = ("if", "else", "for", "in", "while", "repeat", "function", "TRUE", "FALSE", "NA", "NULL")


class UntranslatedError(Exception):
    """The step has no translation; the message says why."""


class UndrawnError(UntranslatedError):
    """The same for a step that only draws, so that no number depends on it."""


@dataclass(frozen=True)
class Call:
    name: str
    arguments: tuple[tuple[str, Node], ...]
    package: str = ""

    @classmethod
    def of(cls, node: Node) -> "Call":
        """With a pipe's left side among the arguments. The name is empty for any other node."""
        if node["kind"] != "call":
            return cls("", ())
        head, arguments = node["body"], tuple(zip(node["names"], node["arguments"], strict=True))
        if (qualified := cls.of(head)).name in ("::", ":::"):
            return cls(qualified.nodes[1]["value"], arguments, qualified.nodes[0]["value"])
        name = head["value"] if head["kind"] in ("name", "text") else "a computed function"
        if name != "%>%":
            return cls(name, arguments)
        left, right = node["arguments"]
        if right["kind"] == "name" or cls.of(right).name == "::":
            right = node | {"body": right, "names": [], "arguments": []}
        piped = cls.of(right)
        placed = tuple((key, with_value(each, (".",), left)) for key, each in piped.arguments)
        first = () if named(".") in piped.nodes else (("", left),)
        return cls(piped.name, (*first, *placed), piped.package)

    @property
    def nodes(self) -> list[Node]:
        return [node for _, node in self.arguments]

    def bind(self, formals: str, ignored: str = "") -> dict[str, Node]:
        """The arguments by name. One that is neither known nor `ignored` has no translation."""
        found, rest = self.split(formals, ignored)
        if rest:
            raise UntranslatedError(f"{self.name}() has an argument {rest[0][0] or 'too many'}")
        return found

    def split(
        self, formals: str, ignored: str = ""
    ) -> tuple[dict[str, Node], list[tuple[str, Node]]]:
        """The same, with the arguments that fall to `...`, after which names must be whole."""
        leading = formals.partition("...")[0].split()
        found, rest = {}, []
        for key, node in self.arguments:
            begun = [name for name in leading if key and name.startswith(key)]
            if key in formals.split() or (len(begun) == 1 and "..." not in formals):
                found[key if key in formals.split() else begun[0]] = node
            elif not (key and any(fnmatchcase(key, each) for each in ignored.split())):
                rest.append((key, node))
        for name in leading:
            place = next((i for i, (key, _) in enumerate(rest) if not key), None)
            if name not in found and place is not None:
                found[name] = rest.pop(place)[1]
        return (
            {name: node for name, node in found.items() if node["kind"] != "gap"},
            [pair for pair in rest if pair[1]["kind"] != "gap"],
        )


def named(name: str) -> Node:
    return {"kind": "name", "value": name}


def called(name: str, *arguments: Node) -> Node:
    names = [""] * len(arguments)
    return {"kind": "call", "body": named(name), "arguments": list(arguments), "names": names}


def walk(node: Node) -> Iterator[Node]:
    yield node
    for each in (*([node["body"]] if "body" in node else ()), *node.get("arguments", ())):
        yield from walk(each)


def names_in(node: Node) -> set[str]:
    return {each["value"] for each in walk(node) if each["kind"] == "name"}


def is_name(node: Node, *names: str) -> bool:
    return node["kind"] == "name" and node["value"] in names


def syntactic(name: str) -> str:
    """As R's make.names."""
    name = name if re.match(r"[^\W\d_]|\.(?!\d)", name) else f"X{name}"
    return re.sub(r"[^\w.]", ".", name) + "." * (name in _R_WORDS)


def label_of(node: Node) -> str:
    """The heading that R gives to a column whose argument has no name."""
    call = Call.of(node)
    if node["kind"] == "name":
        return str(node["value"])
    if call.name == "$":
        return "$".join(map(label_of, call.nodes))
    if call.name[:1].isalpha():
        return f"{call.name}({', '.join(map(label_of, call.nodes))})"
    raise UntranslatedError("a column has no name")


def with_value(node: Node, names: Sequence[str], value: Node) -> Node:
    """An expression with a value in the place of these names."""
    if is_name(node, *names):
        return value
    if node["kind"] != "call" or is_name(node["body"], "~", "%>%"):
        return node
    return node | {"arguments": [with_value(each, names, value) for each in node["arguments"]]}
