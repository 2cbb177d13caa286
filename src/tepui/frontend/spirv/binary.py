"""The words of a SPIR-V module, and a cursor that reads one instruction's operands safely."""

from __future__ import annotations

from array import array
from typing import Final, final

from tepui import limits
from tepui.errors import LimitError, TepuiError, UnsupportedError
from tepui.frontend.spirv import opcodes as spv
from tepui.frontend.spirv.grammar import name_of

MAGIC: Final = 0x07230203
HEADER_WORDS: Final = 5
MAX_ID_BOUND: Final = 0x3FFFFF  # SPIR-V's own limit
# Operations whose operands end in literals, and how many ids come before those.
_IDS_BEFORE_LITERALS: Final = {spv.VECTOR_SHUFFLE: 2, spv.COMPOSITE_INSERT: 2, spv.COMPOSITE_EXTRACT: 1}


def is_specialized(opcode: int) -> bool:
    in_range = spv.SPEC_CONSTANT_TRUE <= opcode <= spv.SPEC_CONSTANT_OP
    return in_range or opcode == spv.SPEC_CONSTANT_COMPOSITE_REPLICATE


def operand_ids(words: list[int]) -> list[int]:
    """Those of an instruction that declares a specialization constant, after its result."""
    opcode = words[0] & 0xFFFF
    if opcode == spv.SPEC_CONSTANT_OP and len(words) > 3:
        return words[4 : 4 + _IDS_BEFORE_LITERALS.get(words[3], len(words))]
    return words[3:] if opcode > spv.SPEC_CONSTANT else []


def _read_words(data: bytes) -> array[int]:
    if len(data) > limits.FILE_BYTES:
        raise LimitError(f"the module is larger than {limits.FILE_BYTES >> 20} MiB")
    words = array("I", data[: len(data) & ~3])
    if words and words[0] != MAGIC:
        words.byteswap()
    if not words or words[0] != MAGIC:
        raise TepuiError("not a SPIR-V module: the magic number is missing", place="byte 0")
    if len(data) & 3 or len(words) < HEADER_WORDS:
        raise TepuiError("the module is cut short", place=f"byte {len(data)}")
    return words


@final
class Cursor:
    """Stands on one instruction. Operands count from 1, as word 0 holds the opcode."""

    def __init__(self, data: bytes) -> None:
        words = _read_words(data)
        self.words = words.tolist()
        self.data = words.tobytes()
        self.version = self.words[1]
        self.bound = self.words[3]
        self.at = 0
        self.size = 0
        self.opcode = 0
        self.unknown_capability = ""  # one that the module declares, and whose rules the reader lacks
        if not 0x10000 <= self.version <= 0x10600:
            version = f"{self.version >> 16}.{self.version >> 8 & 255}"
            raise UnsupportedError(f"SPIR-V {version} is not supported, only 1.0 to 1.6", place="byte 4")
        if self.bound > MAX_ID_BOUND:
            raise TepuiError(f"the id bound {self.bound} is above SPIR-V's limit", place="byte 12")

    def seek(self, at: int) -> int:
        """Moves to the instruction at word `at` and returns its opcode."""
        word = self.words[at]
        self.at = at
        self.size = word >> 16
        self.opcode = word & 0xFFFF
        return self.opcode

    def step(self, at: int) -> int:
        """As `seek`, for a position that is not yet known to hold a whole instruction."""
        if at == len(self.words):
            raise TepuiError("the module is cut short inside a function", place=f"byte {at * 4}")
        opcode = self.seek(at)
        if self.size == 0:
            raise self.invalid("its length is zero")
        if at + self.size > len(self.words):
            raise TepuiError("the module is cut short inside an instruction", place=self.place())
        return opcode

    def word(self, index: int) -> int:
        if index >= self.size:
            raise self.invalid("an operand is missing")
        return self.words[self.at + index]

    def words_from(self, index: int) -> list[int]:
        return self.words[self.at + index : self.at + self.size]

    def id(self, index: int) -> int:
        number = self.word(index)
        if number == 0 or number >= self.bound:
            raise self.invalid(f"id %{number} is outside the module's bound")
        return number

    def string(self, index: int) -> str:
        data, start, limit = self.data, 4 * (self.at + index), 4 * (self.at + self.size)
        end = start
        while end < limit and data[end]:
            end += 1
        return data[start:end].decode("utf-8", "replace")

    def after_string(self, index: int) -> int:
        """The index of the operand that follows the string at `index`."""
        while self.word(index) >> 24:
            index += 1
        return index + 1

    def place(self) -> str:
        return f"byte {self.at * 4}"

    def invalid(self, why: str) -> TepuiError:
        """A capability can make valid what otherwise is not, such as a vector of eight components."""
        problem = f"{name_of('Op', self.opcode)}: {why}"
        if self.unknown_capability:
            message = f"capability {self.unknown_capability} is not supported ({problem})"
            return UnsupportedError(message, place=self.place())
        return TepuiError(f"invalid SPIR-V: {problem}", place=self.place())

    def unsupported(self, what: str) -> UnsupportedError:
        return UnsupportedError(f"{what} is not supported", place=self.place())

    def too_large(self, what: str) -> LimitError:
        return LimitError(what, place=self.place())
