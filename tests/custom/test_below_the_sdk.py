"""What no operator of the stand-in can show: padding, memory that goes back to CANN, and formats."""

import itertools
from unittest.mock import Mock

from opfarm_proto.layout import dense
from opfarm_server.backends.ascend.blocks import BlockCache
from opfarm_server.backends.ascend.descriptors import Descriptors


def test_a_wiping_cache_clears_whole_allocations_and_frees_only_clean_ones():
    memory, freed, addresses = {}, [], itertools.count(64, 64)

    def allocate(size):
        memory[address := next(addresses)] = bytearray(b"\xff" * size)
        return address

    def zero(blocks):
        for address, size in blocks:
            memory[address][:size] = bytes(size)

    def use(nbytes):
        block = cache.take(nbytes)
        found = bytes(memory[block.address])
        memory[block.address][:] = b"\1" * len(found)
        cache.give_back(block)
        return found

    cache = BlockCache(allocate, lambda address: freed.append(memory.pop(address)), 4096, zero)
    assert use(1024) == bytes(1024 + 32)
    assert any(use(1024))
    cache.forget()
    assert use(1024) == bytes(1024 + 32)
    use(4096)
    assert freed == [bytes(1024 + 32)]


def test_ranks_3_to_5_get_the_formats_that_convolutions_expect():
    def formats(by_rank):
        cann = Mock()
        for rank in range(7):
            Descriptors(cann, by_rank).tensor("float32", 64, dense((1,) * rank), 1)
        return [call.args[5] for call in cann.aclCreateTensor.call_args_list]

    nchw, nd, ncdhw, ncl = 0, 2, 30, 47
    assert formats(True) == [nd, nd, nd, ncl, nchw, ncdhw, nd]
    assert formats(False) == [nd] * 7
