import numpy as np
import pytest

from tepui.errors import LimitError, SimulationError
from tepui.sim.memory import AddressSpace
from tepui.sim.resources import Buffer, Resources, Slot


def test_one_access_may_span_regions_and_miss_them():
    first, second = np.arange(4, dtype=np.uint32), np.zeros(2, np.uint32)
    space = AddressSpace()
    a, b = space.map(first), space.map(second, at=0xFFFF8000_00001000)
    addresses = np.array([a + 4, b + 4, a + 13, 0], np.uint64)
    assert space.store(addresses, np.uint32([7, 8, 9, 9])).tolist() == [True, True, False, False]
    assert (first.tolist(), second.tolist()) == ([0, 7, 2, 3], [0, 8])
    rows, _ = space.load(addresses, 4)
    assert rows.view(np.uint32).ravel().tolist() == [7, 8, 0, 0]


def test_regions_may_not_overlap():
    space = AddressSpace()
    space.map(np.zeros(8, np.uint8), at=16)
    with pytest.raises(SimulationError, match="overlaps"):
        space.map(np.zeros(8, np.uint8), at=20)


def test_a_clone_keeps_addresses_and_shares_no_memory():
    resources = Resources({Slot(0, 0): Buffer(8)})
    address = resources.address_of(resources.buffers[Slot(0, 0)])
    clone = resources.clone()
    clone.address_space().store(np.array([address]), np.uint8([5]))
    assert clone.buffers[Slot(0, 0)].data[0] == 5
    assert resources.buffers[Slot(0, 0)].data[0] == 0


def test_memory_is_limited():
    with pytest.raises(LimitError):
        Buffer(1 << 40)
