"""R's serialised objects, including those of a workspace at which `rdata` alone stops."""

import io
import re
from typing import Any

from rdata.parser import DEFAULT_ALTREP_MAP, parse_data
from rdata.parser._xdr import ParserXDR

_XDR = re.compile(rb"(RDX[23]\n)?X\n")
# The type codes of R's serialisation format.
_BYTECODE, _RAW, _WEAK_REFERENCE, _NULL = 21, 24, 23, 254
_PAIRS, _PAIRS_WITH_ATTRIBUTES, _REPEAT, _FIRST_OF_REPEATS = (2, 6), (239, 240), 243, 244
# The unbound value, the base namespace and a package are stored as these known types are.
_STORED_ALIKE = {252: 253, 250: 253, 248: 249}
_HAS_ATTRIBUTES = 1 << 9


def parse(content: bytes) -> Any:
    if not (start := _XDR.match(content)):
        return parse_data(content)
    body = memoryview(content)[start.end() :]
    return _Parser(body, expand_altrep=True, altrep_constructor_dict=DEFAULT_ALTREP_MAP).parse_all()


class _Parser(ParserXDR):
    """Passes over compiled code and other objects that cannot be part of a table."""

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: object = None, info_int: object = None
    ) -> Any:
        flags = self.parse_int()
        kind = flags & 0xFF
        if kind not in (_RAW, _WEAK_REFERENCE):
            self._read_next(flags - kind + _STORED_ALIKE.get(kind, kind))
            return super().parse_R_object(reference_list)
        if kind == _RAW:
            self.parse_string(self.parse_int())
        self._read_next(_NULL)
        nothing = super().parse_R_object(reference_list)
        if kind == _WEAK_REFERENCE:
            reference_list.append(nothing)
        if flags & _HAS_ATTRIBUTES:
            self.parse_R_object(reference_list)
        return nothing

    def _read_next(self, flags: int) -> None:
        """Put these flags in place of the four bytes that were read last."""
        self.file.seek(-4, io.SEEK_CUR)
        self.file.write(flags.to_bytes(4, signed=True))
        self.file.seek(-4, io.SEEK_CUR)

    def _parse_bytecode(self, reference_list: object, bytecode_rep_list: object = None) -> Any:
        self.parse_int()
        return self._pass_code(reference_list), []

    def _pass_code(self, references: object) -> object:
        code = self.parse_R_object(references)
        for _ in range(self.parse_int()):
            self._pass_constant(references)
        return code

    def _pass_constant(self, references: object) -> None:
        left = 1
        while left:
            left -= 1
            kind = self.parse_int()
            if kind == _FIRST_OF_REPEATS:
                self.parse_int()
                kind = self.parse_int()
            if kind == _BYTECODE:
                self._pass_code(references)
            elif kind == _REPEAT:
                self.parse_int()
            else:
                if kind in _PAIRS_WITH_ATTRIBUTES:
                    self.parse_R_object(references)
                # A plain object; or a pair's tag, after which come its head and its tail.
                self.parse_R_object(references)
                if kind in _PAIRS + _PAIRS_WITH_ATTRIBUTES:
                    left += 2
