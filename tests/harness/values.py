"""Freshet's rules for values, stated again without any of its code."""

import base64
import json
import re
import struct
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

_JSON_NUMBER = re.compile(rb"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")


class Kind(Enum):
    TEXT = auto()
    NUMBER = auto()
    BOOL = auto()
    JSON = auto()
    BINARY = auto()
    # MySQL's floats have no one spelling, so they are compared as numbers of their width.
    FLOAT32 = auto()
    FLOAT64 = auto()


_FLOAT_FORMATS = {Kind.FLOAT32: "f", Kind.FLOAT64: "d"}


@dataclass(frozen=True)
class Number:
    """A JSON number with every digit that it was written with."""

    text: str

    def __repr__(self) -> str:
        return self.text


def parse_json(text: bytes) -> object:
    """Raises ValueError unless `text` is JSON in UTF-8."""

    def refuse(word: str) -> None:
        raise ValueError(f"{word} is not JSON")

    return json.loads(text.decode(), parse_int=Number, parse_float=Number, parse_constant=refuse)


class Value(NamedTuple):
    """What SELECT returned for a cell that is not NULL."""

    kind: Kind
    text: bytes

    def matches_field(self, field: bytes) -> bool:
        if self.kind not in _FLOAT_FORMATS:
            return field == self.text
        width = _FLOAT_FORMATS[self.kind]
        return bool(_JSON_NUMBER.fullmatch(field)) and (
            struct.pack(width, float(field)) == struct.pack(width, float(self.text))
        )

    def matches_json(self, member: object) -> bool:
        if self.kind in _FLOAT_FORMATS:
            return isinstance(member, Number) and self.matches_field(member.text.encode())
        return member == self.as_json()

    def as_json(self) -> object:
        """The value as parse_json() would give it."""
        match self.kind:
            case Kind.BOOL:
                return self.text == b"t"
            case Kind.JSON:
                return parse_json(self.text)
            case Kind.BINARY:
                return base64.b64encode(self.text).decode()
            case Kind.NUMBER | Kind.FLOAT32 | Kind.FLOAT64 if _JSON_NUMBER.fullmatch(self.text):
                return Number(self.text.decode())
            case _:
                return self.text.decode()


Row = dict[str, Value | None]
