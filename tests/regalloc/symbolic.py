"""Judges an allocation by running the machine IR on symbols, a whole wave at a time.

It shares nothing with the verifier: it has its own parser, computes no liveness and knows no
pattern of control flow. It runs the scalar mask arithmetic on real bits, and draws each comparison
at random. Every result is a new symbol in the lanes that are written. An allocation is wrong if, in
some lane, a read finds another symbol in the physical register than in the virtual one.
"""

import itertools
import operator
import random
import re
from collections import Counter, defaultdict
from dataclasses import dataclass

ALL = 2**64 - 1
OPERAND = re.compile(
    r"((?:[a-z-]+ )*)([%$][\w]+(?:(?<=bb)\.\d+)?|-?\d+)(?:\.(sub\w+))?(?::\w+)?(?:\(.*\))?"
)
LOGIC = {
    "AND": operator.and_,
    "OR": operator.or_,
    "XOR": operator.xor,
    "ANDN2": lambda a, b: a & ~b,
    "ORN2": lambda a, b: a | ~b,
    "NAND": lambda a, b: ~(a & b),
    "NOR": lambda a, b: ~(a | b),
    "XNOR": lambda a, b: ~(a ^ b),
}


@dataclass
class Operand:
    name: str
    flags: list
    cells: list  # Of vector registers: (value, component), or (physical register, None).
    words: list  # Of scalar registers.


@dataclass
class Statement:
    opcode: str
    writes: list
    reads: list


def scalar_words(name):
    if name in ("$vcc", "$exec"):
        return [name[1:] + "_lo", name[1:] + "_hi"]
    return name[1:].split("_") if name.startswith("$sgpr") else [name[1:]]


class Program:
    def __init__(self, mir):
        head, body = mir[mir.index("\nname:") :].split("\nbody:")
        self.classes = {f"%{n}": c for n, c in re.findall(r"id: (\d+), class: (\w+)", head)}
        self.blocks = {}
        is_bundled = False
        for line in body.split("\n...")[0].splitlines()[1:]:
            line = re.sub(r'&".*?"|/\*.*?\*/', "", line.split(" :: ")[0]).strip()
            if label := re.match(r"bb\.\d+", line):
                block = self.blocks["%" + label[0]] = []
            elif line == "}":
                is_bundled = False
            elif line and not line.startswith(("successors:", "liveins:")):
                statement = self.statement(line.rstrip(" {"))
                if is_bundled:
                    block[-1].writes += statement.writes
                    block[-1].reads += statement.reads
                else:
                    block.append(statement)
                is_bundled |= line.endswith("{")

    def width(self, value):
        return int(self.classes[value].split("_")[1]) // 32

    def statement(self, line):
        left, _, right = line.rpartition(" = ")
        opcode, rest = re.match(r"(?:[a-z-]+ )*(\w+) ?(.*)", right).groups()
        writes = [self.operand(text) for text in left.split(", ") if text]
        reads = []
        for operand in (self.operand(text) for text in rest.split(", ") if text):
            (writes if {"def", "implicit-def"} & set(operand.flags) else reads).append(operand)
        return Statement(opcode, writes, reads)

    def operand(self, text):
        match = OPERAND.fullmatch(text.strip())
        flags, name, part = match.groups() if match else ("", "?", None)
        cells, words = [], []
        if name in self.classes:
            components = map(int, re.findall(r"\d+", part)) if part else range(self.width(name))
            cells = [(name, component) for component in components]
        elif name.startswith(("$vgpr", "$agpr")):
            cells = [((each[0], int(each[4:])), None) for each in name[1:].split("_")]
        elif name.startswith("$"):
            words = scalar_words(name)
        return Operand(name, flags.split(), cells, words)


def overwritten(contents, lanes, symbols):
    """Contents map each symbol to the lanes that hold it."""
    result = {symbol: held & ~lanes for symbol, held in contents.items() if held & ~lanes}
    for symbol, held in symbols.items():
        result[symbol] = result.get(symbol, 0) | held
    return result


def within(contents, lanes):
    return {symbol: held & lanes for symbol, held in contents.items() if held & lanes}


class Run:
    """One path of the wave, and for each virtual cell all that happened to it."""

    def __init__(self, program, seed, choices):
        self.program, self.random, self.choices = program, random.Random(seed), choices
        self.scalars = defaultdict(lambda: self.random.getrandbits(32))
        self.set_scalar(scalar_words("$exec"), ALL)
        self.cells = defaultdict(dict)
        # A read across lanes may rely on the last ordinary write, and whole-wave ones since.
        self.fresh = defaultdict(int)
        self.events = defaultdict(list)  # (time, lanes written or None, symbols, cell copied)
        self.clock = itertools.count()
        for number in range(3):
            self.write((("v", number), None), ALL, {("lane", number): ALL})

        names = list(program.blocks)
        following = dict(itertools.pairwise(names))
        block, steps = names[0], 8 * sum(map(len, program.blocks.values()))
        while block and steps > 0:
            steps -= len(program.blocks[block]) + 1
            block = self.run_block(program.blocks[block], following.get(block))

    def scalar(self, operand):
        if operand.words:
            return sum(self.scalars[word] << 32 * i for i, word in enumerate(operand.words))
        is_number = operand.name.lstrip("-").isdigit()
        return int(operand.name) & ALL if is_number else self.random.getrandbits(64)

    def set_scalar(self, words, value):
        for i, word in enumerate(words):
            self.scalars[word] = value >> 32 * i & 0xFFFFFFFF

    def mask(self, name):
        return self.scalar(Operand(name, [], [], scalar_words(name)))

    def run_block(self, statements, following):
        for statement in statements:
            opcode = statement.opcode
            if opcode == "S_ENDPGM":
                return None
            if opcode == "S_BRANCH":
                return statement.reads[0].name
            if opcode.startswith(("S_CBRANCH_", "SI_WATERFALL_LOOP")):
                if self.takes(statement):
                    return statement.reads[0].name
            else:
                active = self.mask("$exec")
                self.run_scalar(statement, active, self.run_vector(statement, active))
        return following

    def takes(self, branch):
        """A branch on the mask is followed. Any other tends to go the way that has been rarer."""
        if branch.opcode.endswith(("EXECZ", "EXECNZ", "LOOP")):
            return (self.mask("$exec") == 0) == branch.opcode.endswith("EXECZ")
        taken = min(
            (True, False), key=lambda way: self.choices[id(branch), way] + 2 * self.random.random()
        )
        self.choices[id(branch), taken] += 1
        return taken

    def run_scalar(self, statement, active, from_lane):
        targets = [write.words for write in statement.writes if write.words]
        if not targets:
            return
        opcode, reads = statement.opcode, statement.reads
        family = opcode.split("_")[1] if opcode.startswith("S_") else None
        if opcode == "COPY":
            for write, read in zip(statement.writes, reads, strict=False):
                if "implicit-def" not in write.flags:
                    self.set_scalar(write.words, self.scalar(read))
        elif family == "MOV" or opcode == "EXIT_STRICT_WWM":
            self.set_scalar(targets[0], self.scalar(reads[0]))
        elif family == "CSELECT":
            self.set_scalar(targets[0], self.scalar(self.random.choice(reads[:2])))
        elif "SAVEEXEC" in opcode or opcode == "ENTER_STRICT_WWM":
            result = LOGIC[family or "OR"](self.scalar(reads[0]), active) & ALL
            self.set_scalar(targets[0], active)
            self.set_scalar(scalar_words("$exec"), result)
        elif family in LOGIC and "B64" in opcode:
            result = LOGIC[family](self.scalar(reads[0]), self.scalar(reads[1])) & ALL
            self.set_scalar(targets[0], result)
        elif from_lane is not None:
            self.set_scalar(targets[0], from_lane)
        else:
            for words in targets:
                bits = self.random.choice([0, ALL, *[self.random.getrandbits(64)] * 4])
                self.set_scalar(words, bits & active if opcode.startswith("V_") else bits)

    def read(self, cell, lanes):
        symbols = within(self.cells[cell], lanes)
        self.events[cell].append((next(self.clock), None, symbols, None))
        return symbols

    def write(self, cell, lanes, symbols, source=None):
        self.cells[cell] = overwritten(self.cells[cell], lanes, symbols)
        self.fresh[cell] = lanes
        self.events[cell].append((next(self.clock), lanes, symbols, source))

    def forget(self, cell, lanes):
        self.cells[cell] = overwritten(self.cells[cell], lanes, {})
        self.fresh[cell] = 0

    def run_vector(self, statement, active):
        """Returns the scalar that it takes from a lane, if that is known."""
        opcode = statement.opcode
        writes = [write for write in statement.writes if write.cells]
        reads = [c for read in statement.reads if "undef" not in read.flags for c in read.cells]
        if opcode.startswith(("SI_SPILL_S32_TO_VGPR", "V_WRITELANE")):
            cell, lane = writes[0].cells[0], 1 << self.scalar(statement.reads[1]) % 64
            fresh = self.fresh[cell]
            self.write(cell, lane, {("scalar", self.scalar(statement.reads[0])): lane})
            self.fresh[cell] |= fresh
            return None
        if opcode.startswith(("SI_RESTORE_S32_FROM_VGPR", "V_READLANE")) and reads:
            lane = 1 << self.scalar(statement.reads[1]) % 64
            symbols = self.read(reads[0], lane & (active | self.fresh[reads[0]]))
            return next((value for kind, value in symbols if kind == "scalar"), None)

        lanes = ALL if opcode.startswith(("V_MFMA", "V_SMFMAC", "V_SET_INACTIVE")) else active
        early = [c for write in writes if "early-clobber" in write.flags for c in write.cells]
        early = [cell for cell in early if cell not in reads]
        for cell in early:
            self.write(cell, lanes, {("result", next(self.clock)): lanes})
        seen = {cell: self.read(cell, active | lanes & self.fresh[cell]) for cell in reads}

        sources = {}
        if opcode == "COPY":
            for write, read in zip(statement.writes, statement.reads, strict=False):
                sources.update(zip(write.cells, read.cells, strict=False))
        written = [cell for write in writes for cell in write.cells]
        for write in writes:
            if "undef" in write.flags:
                for component in range(self.program.width(write.name)):
                    if (write.name, component) not in written:
                        self.forget((write.name, component), active)
        for cell in written:
            if opcode == "IMPLICIT_DEF":
                self.forget(cell, active)
            elif cell in sources:
                self.write(cell, lanes, seen.get(sources[cell], {}), sources[cell])
            elif cell not in early:
                self.write(cell, lanes, {("result", next(self.clock)): lanes})
        return None


def register_of(cell, allocation):
    value, component = cell
    return value if component is None else (allocation[value][0], allocation[value][1] + component)


class Judge:
    """An allocation maps each value to its first register, such as ("v", 4)."""

    def __init__(self, mir, paths=16):
        self.program = Program(mir)
        choices = Counter()
        self.runs = [Run(self.program, seed, choices) for seed in range(paths)]

    def shows_wrong(self, allocation, moved=None):
        """If all was right before some values moved, only their new registers need be replayed."""
        tenants = defaultdict(list)
        for cell in {cell for run in self.runs for cell in run.events}:
            tenants[register_of(cell, allocation)].append(cell)
        return any(
            self.replay_fails(run, register, cells, allocation)
            for register, cells in tenants.items()
            if moved is None or any(value in moved for value, _ in cells)
            for run in self.runs
        )

    @staticmethod
    def replay_fails(run, register, cells, allocation):
        contents = {}
        for _, lanes, symbols, source in sorted(e for c in cells for e in run.events.get(c, [])):
            if lanes is None:
                if any(held & ~contents.get(symbol, 0) for symbol, held in symbols.items()):
                    return True
            elif source is None or register_of(source, allocation) != register:
                contents = overwritten(contents, lanes, symbols)
        return False
