"""Each operation that tuning/ has a short cut for, written so that mypyc uses it."""

from __future__ import annotations

from collections.abc import Callable


class Link:
    def __init__(self, rest: list[Link], number: int) -> None:
        self.rest = rest
        self.number = number


def arithmetic(a: int, b: int) -> list[int]:
    return [a + b, a - b, a * b, a & b, a | b, a ^ b, a & 0x7F0, a & -8]


def shifts(a: int, count: int) -> list[int]:
    return [a >> count, a << count]


def get(items: list[int], index: int) -> int:
    return items[index]


def ends(items: list[int]) -> list[int]:
    return [items[0], items[-1], items.copy().pop()]


def put(items: list[int], index: int) -> list[int]:
    items = list(items)
    items[index] = -1
    return items


def part(items: list[int], start: int, end: int) -> list[int]:
    return items[start:end]


def grow(items: list[int], times: int) -> list[list[int]]:
    appended = [item + 1 for item in items]
    for number in range(times):
        appended.append(number)
    doubled = items.copy()
    doubled += doubled
    doubled.extend(appended)
    return [appended, doubled, items + appended, [times] * times, items[:2] * times]


def chain(length: int, last: list[Link], closed: bool) -> Link:
    link = first = Link(last, 0)
    for number in range(length):
        link = Link([link], number << 60)
    if closed:
        first.rest = [*last, link]
    return link


def in_place(a: int, b: int) -> list[int]:
    items = [a, a, a]
    items[0] += b
    items[1] -= b
    items[2] |= b
    return items


def look_up(table: dict[object, int], key: object) -> list[object]:
    return [key in table, table.get(key), table.get(key, -1), table.copy().setdefault(key, -2)]


def entry(table: dict[object, int], key: object) -> int:
    return table[key]


def contains(items: list[object], wanted: object) -> list[bool]:
    return [wanted in items, wanted in tuple(items)]


def _one(a: int) -> int:
    return 1 // a


def _two(a: int, b: int = 7) -> int:
    return a - b


def call_held(which: int, count: int) -> object:
    functions: list[Callable[..., object]] = [_one, _two, max]
    function = functions[which]
    if count == 3:
        return function(1, b=2)
    return function() if count == 0 else function(0) if count == 1 else function(3, 4)


def table_of(filler: object, other: object, size: int, step: int) -> int:
    table = [filler] * size
    for position in range(0, size, step):
        table[position] = other
    return len(table)
