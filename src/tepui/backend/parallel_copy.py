"""Orders the moves of a parallel copy, so that none overwrites what another has yet to read."""

from __future__ import annotations

from tepui.backend.mir import Move


def sequence(moves: list[Move]) -> list[Move]:
    """The moves all write one bank, each to a register of its own. Cycles become swaps."""
    moves = [move for move in moves if move.source_bank != move.bank or move.source != move.target]
    if len(moves) < 2:
        return moves
    writer = {move.target: move for move in moves}
    readers: dict[int, int] = {}
    for move in moves:
        if move.source_bank == move.bank:
            readers[move.source] = readers.get(move.source, 0) + 1

    ordered = [move for move in moves if move.target not in readers]
    position = 0
    while position < len(ordered):
        move = ordered[position]
        position += 1
        del writer[move.target]
        if move.source_bank == move.bank:
            readers[move.source] -= 1
            if readers[move.source] == 0 and move.source in writer:
                ordered.append(writer[move.source])

    # Only cycles remain. Each swap settles one register and hands its old value down the cycle.
    for first in moves:
        move = first
        while writer.pop(move.target, None) is not None and move.source != first.target:
            move.swap = True
            ordered.append(move)
            move = writer[move.source]
    return ordered
