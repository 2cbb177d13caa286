"""The debugger's commands, which are pdb's, with `lane` and `lanes` for the other invocations."""

from __future__ import annotations

import cmd
import itertools
import re
import signal
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Final

from tepui.api.debugging import Debugger, Stop
from tepui.cli.launching import lane_in
from tepui.cli.output import say
from tepui.errors import UsageError
from tepui.printable import one_line
from tepui.sim.source.expressions import parse
from tepui.sim.source.stepper import Breakpoint, Lane
from tepui.sim.source.values import MOST, Reference, Value, as_text, type_name
from tepui.targets.registry import description_of

_ALIASES: Final = {
    **{"s": "step", "n": "next", "r": "return", "finish": "return", "c": "continue", "cont": "continue"},
    **{"unt": "until", "b": "break", "cl": "clear", "w": "where", "bt": "where", "u": "up", "d": "down"},
    **{"l": "list", "a": "args", "print": "p", "run": "restart", "q": "quit", "exit": "quit", "h": "help"},
    "ll": "longlist",
}
_AROUND: Final = 5  # lines listed before and after one
_SHOWN_BRIEFLY: Final = 16


def lane_from(text: str) -> Lane:
    if (lane := lane_in(text)) is None:
        raise UsageError(f"a lane is N, or X,Y for a pixel, and not {text!r}")
    return lane


def _number(text: str, default: int | None = None) -> int:
    if not text.strip() and default is not None:
        return default
    if not re.fullmatch(r"[0-9]{1,9}", text.strip()):
        raise UsageError(f"expected a number, not {text!r}")
    return int(text)


def _show(line: str) -> None:
    say(one_line(line.expandtabs(4)))


class Prompt(cmd.Cmd):
    prompt = "(tepui) "

    def __init__(self, run: Debugger, commands: Iterable[str]) -> None:
        super().__init__()
        self._run, self.cmdqueue = run, list(commands)
        self._displays: dict[str, str] = {}  # each expression's latest value
        self._printed = self._warned = 0
        self._listed = 0  # the last line that `list` has shown
        self._lane: Lane | None = None

    def converse(self) -> None:
        run, launch = self._run, self._run._here()[0].launch
        chip = description_of(run.target)
        _show(f"This is the source as written, with subgroups of {launch.subgroup_size}. See `help`.")
        if not chip.interprets:
            _show(f"Code for {run.target} may order and round differently. It runs after, and is compared.")
        if run.made_up:
            _show(
                "Made up (see --set): " + "; ".join(f"{name}: {text}" for name, text in run.made_up.items())
            )
        self._arrive()
        while True:
            try:
                return self.cmdloop()
            except KeyboardInterrupt as interrupt:
                if getattr(interrupt, "number", signal.SIGINT) != signal.SIGINT or not sys.stdin.isatty():
                    raise
                say("\n--KeyboardInterrupt--")
                if run._is_running:
                    self._going(run.interrupt)

    def precmd(self, line: str) -> str:
        first, _, rest = line.partition(";;")
        if rest.strip():
            self.cmdqueue.insert(0, rest)
        word, _, argument = first.strip().partition(" ")
        return f"{_ALIASES.get(word, word)} {argument}".strip()

    def onecmd(self, line: str) -> bool:
        try:
            return super().onecmd(line)
        except UsageError as error:
            _show(f"*** {error.message}")
            return False

    def default(self, line: str) -> None:
        self.do_p(line.removeprefix("!"))

    def completedefault(self, *words: object) -> list[str]:
        names = [*self._run._locals(), *self._run._globals()] if self._run.stop else []
        return [name for name in names if name.startswith(str(words[0])) and name.isidentifier()]

    def do_help(self, arg: str) -> None:
        """help [COMMAND]: list the commands. An empty line repeats the last, and ;; parts several."""
        names = [name[3:] for name in vars(Prompt) if name.startswith("do_") and name != "do_EOF"]
        if arg and _ALIASES.get(arg, arg) not in names:
            raise UsageError(f"there is no command {arg}")
        for name in [_ALIASES.get(arg, arg)] if arg else names:
            usage, _, meaning = str(getattr(self, f"do_{name}").__doc__).partition(": ")
            short = next((f"{alias}, " for alias, full in _ALIASES.items() if full == name), "")
            _show(f"{short + usage:<32} {meaning}")

    # Running

    def _going(self, go: Callable[[], object]) -> None:
        go()
        self._arrive()

    def _arrive(self) -> None:
        run = self._run
        for line in run.printed[self._printed :]:
            _show(line.in_full())
        for warning in run.warnings[self._warned :]:
            _show(f"warning: {warning}")
        self._printed, self._warned = len(run.printed), len(run.warnings)
        if run.stop is None:
            return self._ended()
        if run.stop.lane != self._lane:
            self._lane = run.stop.lane
            _show(f"[{run.invocation}]")
        if run.stop.reason:
            _show(f"--{run.stop.reason[0].upper()}{run.stop.reason[1:]}--")
        self._frame(run.stop)
        for expression, old in self._displays.items():
            new = self._displays[expression] = self._display(expression)
            if new != old:
                _show(f"display {expression}: {new}  [old: {old}]")

    def _ended(self) -> None:
        run = self._run
        for line in run.outcome.splitlines():
            _show(line)
        for difference in run.differences:
            _show(f"On {run.target}, {difference}.")
        _show("The run has ended. Type `restart` or `quit`.")

    def _frame(self, stop: Stop, mark: str = "> ") -> None:
        self._listed = 0
        _show(f"{mark}{stop}")
        if stop.text:
            _show(f"-> {stop.text}")

    def do_step(self, _: str) -> None:
        """step: go to the next line, into a call"""
        self._going(self._run.step)

    def do_next(self, _: str) -> None:
        """next: go to the next line of this function"""
        self._going(self._run.next)

    def do_until(self, arg: str) -> None:
        """until [LINE]: go on to that line or a later one; by default, past this one"""
        self._going(lambda: self._run.until(_number(arg) if arg else None))

    def do_return(self, _: str) -> None:
        """return: go on until this function returns"""
        self._going(self._run.finish)

    def do_continue(self, _: str) -> None:
        """continue: go on to a breakpoint"""
        self._going(self._run.resume)

    def do_restart(self, _: str) -> None:
        """restart: begin again, with the same breakpoints"""
        self._printed = self._warned = 0
        self._going(self._run.restart)

    def do_quit(self, _: str) -> bool:
        """quit: leave"""
        return True

    def do_EOF(self, _: str) -> bool:
        say("")
        return True

    # Breakpoints

    def do_break(self, arg: str, temporary: bool = False) -> None:
        """break [WHERE[, CONDITION]]: stop at LINE, FILE:LINE or FUNCTION; alone, list the breakpoints"""
        if arg:
            where, condition = (*re.split(r",|\s+if\b", arg, maxsplit=1), "")[:2]
            point = self._run.break_at(where, condition.strip(), temporary=temporary)
            return _show(f"Breakpoint {point.number} at {point.file}:{point.line}")
        for point in self._run.breakpoints:
            condition = f" if {point.condition}" * bool(point.condition)
            state = "" if point.enabled else ", disabled"
            _show(f"{point.number:<3} {point.file}:{point.line}{condition}  (hits: {point.hits}{state})")

    def do_tbreak(self, arg: str) -> None:
        """tbreak WHERE[, CONDITION]: stop there once"""
        self.do_break(arg, True)

    def _breakpoints(self, arg: str) -> list[Breakpoint]:
        known = {point.number: point for point in self._run.breakpoints}
        numbers = dict.fromkeys(map(_number, arg.split() or [""]))
        if unknown := [number for number in numbers if number not in known]:
            raise UsageError(f"there is no breakpoint {unknown[0]}")
        return [known[number] for number in numbers]

    def do_clear(self, arg: str) -> None:
        """clear [NUMBER...]: delete those breakpoints, or all"""
        for point in self._breakpoints(arg) if arg else list(self._run.breakpoints):
            self._run.breakpoints.remove(point)
            _show(f"Deleted breakpoint {point.number} at {point.file}:{point.line}")

    def do_disable(self, arg: str, enabled: bool = False) -> None:
        """disable NUMBER...: keep those breakpoints, but pass them"""
        for point in self._breakpoints(arg):
            point.enabled = enabled

    def do_enable(self, arg: str) -> None:
        """enable NUMBER...: stop at them again"""
        self.do_disable(arg, True)

    def do_condition(self, arg: str) -> None:
        """condition NUMBER [CONDITION]: change or remove a breakpoint's condition"""
        number, _, text = arg.partition(" ")
        point = self._breakpoints(number)[0]
        point.tree, point.condition = parse(text) if text else None, text

    def do_ignore(self, arg: str) -> None:
        """ignore NUMBER COUNT: pass a breakpoint so many times"""
        number, _, count = arg.partition(" ")
        self._breakpoints(number)[0].ignore = _number(count, 0)

    # Places

    def do_where(self, _: str) -> None:
        """where: show the calls that led here"""
        stack = self._run.stack
        for depth, stop in enumerate(stack, 1):
            self._frame(stop, "> " if depth == len(stack) - self._run._up else "  ")

    def do_up(self, arg: str) -> None:
        """up [COUNT]: look at the caller"""
        self._frame(self._run.up(_number(arg, 1)))

    def do_down(self, arg: str) -> None:
        """down [COUNT]: look at the callee again"""
        self._frame(self._run.down(_number(arg, 1)))

    def do_list(self, arg: str) -> None:
        """list [FIRST[, LAST] | .]: show the source around here, or the lines that follow those shown"""
        here, (first, comma, last) = self._run._here()[2].place.line, arg.partition(",")
        if comma:
            start, end = _number(first), _number(last)
            return self._list(start, end if end >= start else start + end)
        centre = here if first in ("", ".") else _number(first)
        start = self._listed + 1 if self._listed and not arg else max(centre - _AROUND, 1)
        self._list(start, start + 2 * _AROUND)

    def do_longlist(self, _: str) -> None:
        """longlist: show this function's lines"""
        lines = self._run._lines_here()
        self._list(min(lines) - 1, max(lines) + 1)

    def _list(self, start: int, end: int) -> None:
        batch, _, frame = self._run._here()
        file = frame.place.file
        lines = batch.sources.lines[batch.sources.files.index(file)] if frame.place.line else []
        if not lines:
            raise UsageError(f"the module does not hold the text of {file}")
        marked, start = {point.line for point in self._run.breakpoints if point.file == file}, max(start, 1)
        for number, text in enumerate(lines[start - 1 : end], start):
            marks = ("B" if number in marked else " ") + ("->" if number == frame.place.line else "  ")
            _show(f"{number:>4} {marks} {text}".rstrip())
        if end >= len(lines):
            _show("[EOF]")
        self._listed, self.lastcmd = min(end, len(lines)), "list"

    def do_lane(self, arg: str) -> None:
        """lane [N | X,Y]: follow another invocation, vertex or pixel"""
        if arg:
            self._run.follow(lane_from(arg))
        self._lane = None
        self._arrive()

    # Values

    def do_p(self, arg: str) -> None:
        """p EXPRESSION: show its value, with ? for what is undefined. So does an expression by itself"""
        batch, lane, frame = self._run._here()
        line = batch.variables.ambiguous(frame.call, int(batch.lines.note[frame.call][lane]), arg)
        which = f"  (the {arg} first used at line {batch.sources.place(line).line})" if line else ""
        _show(as_text(self._run._evaluate(arg)) + which)

    def do_pp(self, arg: str) -> None:
        """pp EXPRESSION: show all of it, with a line for each element or member"""
        value = self._run._evaluate(arg)
        if (
            isinstance(value, Reference)
            and value.data_type.kind in ("array", "matrix")
            and value.length <= MOST
        ):
            value = {f"[{index}]": value.element(index) for index in range(value.length)}
        elif isinstance(value, Reference) and value.data_type.kind == "struct":
            value = value.members()
        if isinstance(value, dict):
            return self._table(value, 1 << 12)
        _show(as_text(value))

    def do_whatis(self, arg: str) -> None:
        """whatis EXPRESSION: show its type"""
        _show(type_name(self._run._evaluate(arg)))

    def _table(self, values: Mapping[str, Value], most: int = _SHOWN_BRIEFLY) -> None:
        for name, value in values.items():
            _show(f"{name} = {as_text(value, most=most)}")

    def do_args(self, _: str) -> None:
        """args: show this function's parameters"""
        self._table(self._run._locals(only_parameters=True))

    def do_locals(self, _: str) -> None:
        """locals: show this function's variables"""
        self._table(self._run._locals())

    def do_globals(self, _: str) -> None:
        """globals: show uniforms, buffers, shared memory, inputs and outputs"""
        self._table(self._run._globals())

    def do_lanes(self, arg: str) -> None:
        """lanes [EXPRESSION]: its value across the workgroup or quad; alone, where each invocation is"""
        batch, lane, _ = self._run._here()
        if arg:
            rows, value = self._run._across(arg)
            texts = {name: as_text(value, row, _SHOWN_BRIEFLY) for name, row in rows.items()}
        else:
            texts = {batch.name(each): batch.whereabouts(each) for each in batch.group(lane).tolist()}
        for text, alike in itertools.groupby(texts, texts.__getitem__):
            names = list(alike)
            span = f"{names[0]}" + (f"..{names[-1]}" if len(names) > 1 else "")
            _show(f"{'>' if batch.name(lane) in names else ' '} {span:>9}: {text}")

    def _display(self, expression: str) -> str:
        try:
            return as_text(self._run._evaluate(expression))
        except UsageError as error:
            return f"*** {error.message}"

    def do_display(self, arg: str) -> None:
        """display [EXPRESSION]: show its value whenever that has changed"""
        if arg:
            parse(arg)
        for expression in [arg] if arg else self._displays:
            self._displays[expression] = self._display(expression)
            _show(f"display {expression}: {self._displays[expression]}")

    def do_undisplay(self, arg: str) -> None:
        """undisplay [EXPRESSION]: stop showing it, or all"""
        self._displays = {each: text for each, text in self._displays.items() if arg and each != arg}
