"""Turns allocated words into bundles, and blocks of them into one list with branches between."""

from __future__ import annotations

from typing import Final, final

from tepui.backend.code.blocks import CodeBlock, dismantle, number
from tepui.backend.code.jumps import tidied
from tepui.backend.mir import CONSTANT, LOGICAL, PHYSICAL, MachineInstr, Program, Value
from tepui.backend.vector.packs import WIDTH, Packs, sources_of
from tepui.targets.midgard import abi
from tepui.targets.midgard.isa import instruction as isa
from tepui.targets.midgard.isa import table
from tepui.targets.midgard.isa.instruction import Alu, Branch, Bundle, LoadStore, Source, Texture
from tepui.targets.midgard.issue import ALLOCATED, NOT_INLINE, Issue, Word
from tepui.targets.midgard.machine import Access, Exit, Lookup, Writeout
from tepui.targets.midgard.uniforms import Uniforms

_MOST_OVERLAP: Final = 15


@final
class Placed:
    """A bundle, with the source position of each instruction and the machine block that it came from."""

    def __init__(self, bundle: Bundle, lines: list[int], block: int) -> None:
        self.bundle = bundle
        self.lines = lines
        self.block = block
        self.needs_helpers = False


def emit(program: Program, words: list[list[Word]], packs: Packs, uniforms: Uniforms) -> list[Placed]:
    emitter = _Emitter(packs, uniforms)
    blocks: list[CodeBlock[Placed]] = [CodeBlock(block.index) for block in program.blocks]
    for block, code in zip(program.blocks, blocks, strict=True):
        code.insts = [emitter.bundle(word, block.index) for word in words[block.index]]
        for last in block.instrs[block.end_of_body() :]:  # in a bundle of its own, until branches are tidy
            assert isinstance(last.payload, Exit)
            code.insts.append(Placed(Bundle(), [last.line], block.index))
            code.insts[-1].bundle.branch = Branch("branch", last.payload.condition)
            target = block.succs(LOGICAL)[-1]
            target = target.succs(LOGICAL)[-1] if last.payload.op == "repeat" else target
            code.target, code.jumps = blocks[target.index], last.payload.test is None
    if abi.READS_TILE in uniforms.layout.launch.flags:
        blocks[0].insts.insert(0, Placed(Bundle(), [0], 0))
        blocks[0].insts[0].bundle.branch = Branch("wait_tile")
    number(blocks)
    kept = tidied(blocks, _invert)
    for code in kept:
        _fold_branch(code)
        _overlap_lookups([each.bundle for each in code.insts])
    placed = _flattened(kept)
    dismantle(blocks)
    _end_helpers(placed, program)
    return placed


def _invert(placed: Placed) -> bool:
    branch = placed.bundle.branch
    assert branch is not None
    branch.condition = isa.IF_FALSE + isa.IF_TRUE - branch.condition
    return True


def _fold_branch(code: CodeBlock[Placed]) -> None:
    if code.target is not None and len(code.insts) > 1:
        before = code.insts[-2]
        if before.bundle.alu and before.bundle.branch is None:
            last = code.insts.pop()
            before.bundle.branch = last.bundle.branch
            before.lines += last.lines


def _flattened(blocks: list[CodeBlock[Placed]]) -> list[Placed]:
    placed: list[Placed] = []
    starts: list[int] = []
    for code in blocks:
        starts.append(len(placed))
        placed += code.insts
    for index, each in enumerate(placed):
        if each.bundle.branch is not None and each.bundle.branch.op in ("writeout", "wait_tile"):
            each.bundle.branch.target = index
    for code in blocks:
        branch = code.insts[-1].bundle.branch if code.insts else None
        if code.target is not None and branch is not None:
            branch.target = starts[code.target.index]
    return placed


def _touches_texture_registers(bundle: Bundle, result: int) -> bool:
    written = [each.dest for each in bundle.alu] + [each.register for each in bundle.load_store]
    if isa.TEXTURE_REGISTER in written or isa.TEXTURE_REGISTER + 1 in written:
        return True
    return any([source.register == result for each in bundle.alu for source in each.sources])


def _overlap_lookups(bundles: list[Bundle]) -> None:
    for index, bundle in enumerate(bundles):
        word = bundle.texture
        if word is not None and word.op != "barrier":
            for later in bundles[index + 1 : index + 1 + _MOST_OVERLAP]:
                if later.texture or later.branch or _touches_texture_registers(later, word.dest):
                    break
                word.overlap += 1


def _end_helpers(placed: list[Placed], program: Program) -> None:
    for each in reversed(placed):
        if each.needs_helpers and each.bundle.texture is not None:
            if not program.blocks[each.block].loop_depth:
                each.bundle.texture.helpers = isa.HELPERS_END
            return


@final
class _Emitter:
    def __init__(self, packs: Packs, uniforms: Uniforms) -> None:
        self.packs = packs
        self.uniforms = uniforms

    def bundle(self, word: Word, block: int) -> Placed:
        bundle = Bundle()
        placed = Placed(
            bundle, [each.line for each in word.issues] + [each.line for each in word.instrs], block
        )
        bundle.alu = [self._alu(issue, word.constants) for issue in word.issues]
        if word.constants:
            bundle.constants = word.constants + [0] * (WIDTH - len(word.constants))
        if word.exit is not None:
            payload = word.exit.payload
            if isinstance(payload, Writeout):
                bundle.branch = Branch("writeout")
            elif isinstance(payload, Exit) and payload.op == "discard":
                bundle.branch = Branch("discard", payload.condition)
            placed.lines += [word.exit.line] * (bundle.branch is not None)
        for instr in word.instrs:
            if isinstance(instr.payload, Access):
                bundle.load_store.append(self._load_store(instr, instr.payload))
            elif isinstance(instr.payload, Lookup):
                bundle.texture = self._texture(instr, instr.payload)
                placed.needs_helpers = instr.payload.needs_helpers()
        return placed

    def _register(self, value: Value) -> int:
        return self.packs.of(value).register

    def _element(self, value: Value) -> int:
        """Its place in its register, in units of its own size."""
        return self.packs.units[value.id] // value.size

    # Arithmetic

    def _alu(self, issue: Issue, constants: list[int]) -> Alu:
        form, is_allocated = issue.form, issue.register == ALLOCATED
        register = self._register(issue.results[0]) if is_allocated else issue.register
        elements = issue.lanes or [self._element(value) for value in (issue.selects or issue).results]
        is_half = bool(issue.results) and issue.results[0].size == 1
        bits = 64 if form.is_high_product() else 16 if is_half and _is_all_halves(issue) else 32
        count = 128 // bits
        lanes = [element % count for element in elements]
        alu = Alu(form.op, issue.unit, register, sum([1 << lane for lane in lanes]), [], bits)
        alu.modifier = form.result
        if bits == 64 or (is_half and bits == 32):
            alu.shrink = elements[0] // count
        for index, values in enumerate(issue.sources):
            if index == len(issue.sources) - 1 and issue.inline != NOT_INLINE:
                alu.sources.append(isa.immediate(issue.inline))
                continue
            source = self._source(values, issue.pipes[index], constants)
            read, source.swizzle = source.swizzle, source.swizzle[:1] * count
            for position, element in enumerate(read):
                source.swizzle[position if form.op.reduces else lanes[position]] = element
            source.half = bits == 64 or (source.half and bits == 32)
            source.modifier = form.modifiers[index] if form.op.reads_float or source.half else 0
            alu.sources.append(source)
        if not issue.sources:
            alu.sources = [Source(isa.CONDITION, [0] * count), isa.immediate(0)]
        return alu

    def _source(self, values: list[Value], pipe: Issue | None, constants: list[int]) -> Source:
        """With an element for each value."""
        first = values[0]
        if first.bank == CONSTANT:
            return Source(isa.CONSTANTS, [constants.index(value.number) for value in values])
        if first.bank == PHYSICAL:
            return Source(self.uniforms.register(first), [self.uniforms.component(each) for each in values])
        if pipe is not None:
            return Source(pipe.register, [pipe.results.index(value) for value in values], 0, first.size == 1)
        return Source(self._register(first), [self._element(value) for value in values], 0, first.size == 1)

    # Loads and stores

    def _load_store(self, instr: MachineInstr, access: Access) -> LoadStore:
        word = LoadStore(access.op, self._register(instr.results[0]) if instr.results else 0, 0)
        word.base, word.shift, word.offset, word.buffer = (
            access.base,
            access.shift,
            access.offset,
            access.buffer,
        )
        word.index, word.wide = access.index, word.wide or access.wide
        if access.flags >= 0:
            word.flags = access.flags
        for index, value in enumerate(instr.results):
            word.mask |= 1 << self._element(value)
            word.swizzle[self._element(value)] = access.words[index]
        for index, values in enumerate(sources_of(instr)):
            role, first = access.roles[index], values[0]
            field = isa.word(self._register(first), self.packs.units[first.id] // 2)
            if role == "base":
                word.base = field
            elif role == "data" and access.op.stores:
                self._store_from(word, access, values)
            elif role == "data":
                word.data = field
            else:
                word.index = field
                if role == "index" and access.op.form in (table.MEMORY, table.ATOMIC):
                    word.index_format = isa.INDEX_S32  # a constant offset may make up for a negative one
        return word

    def _store_from(self, word: LoadStore, access: Access, values: list[Value]) -> None:
        word.register, word.swizzle = self._register(values[0]), [self._element(values[0])] * WIDTH
        size = access.op.size
        quarters = size if 0 < size < 4 else 16 // size if size else 1  # of the mask, for each word
        for index, place in enumerate(access.words):
            word.swizzle[place] = self._element(values[index])
            word.mask |= (1 << quarters) - 1 << quarters * place
        if not size:
            word.mask = 15

    # Textures

    def _texture(self, instr: MachineInstr, lookup: Lookup) -> Texture:
        word = lookup.word
        if instr.results:
            word.dest, word.mask = self._register(instr.results[0]), 0
        for index, value in enumerate(instr.results):
            word.mask |= 1 << self._element(value)
            word.swizzle[self._element(value)] = lookup.channels[index]
        for index, values in enumerate(sources_of(instr)):
            source, role = self._source(values, None, []), lookup.roles[index]
            source.swizzle += source.swizzle[:1] * (WIDTH - len(values))
            if role == "coordinates":
                word.source = source
            elif role == "lod":
                word.lod_source = source
            elif role == "offset":
                word.offset_source = source
            elif role == "texture":
                word.texture_source = source
            else:
                word.sampler_source = source
        return word


def _is_all_halves(issue: Issue) -> bool:
    """Whether it can run in the vector units' 16-bit mode. Otherwise halves are widened for it."""
    if table.is_scalar(issue.unit) or issue.form.op.selects or issue.form.op.units == [table.LUT]:
        return False
    sources = issue.sources if issue.inline == NOT_INLINE else issue.sources[:-1]
    return not issue.form.op.reduces and all([each[0].bank >= 0 and each[0].size == 1 for each in sources])
