"""The one loop that every call runs: (job, scratch, seat). It stages tiles and hands their lines to a predicate."""

from typing import Any

from opfarm_kernels._loops.compiler import Loop, jitable
from opfarm_kernels._loops.memory import atomic_add, atomic_load, call, prefetch, record_reader, set_word, word
from opfarm_kernels._records import CACHE_LINE, Job, Operand, Plan

_job, _plan, _operand = record_reader(Job), record_reader(Plan), record_reader(Operand)
_CLAIMED, _HALTED = Job.claimed.offset, Job.halted.offset
_ROWS_AHEAD = 4


def build() -> Loop:
    return _walk


def _walk(job_address: int, scratch: int, seat: int) -> int:
    job = _job(job_address)
    plan = _plan(job.plan)
    a, b, out = _operand(plan.a), _operand(plan.b), _operand(plan.out)
    # A broadcast input often has the same share in the next tile, and is then not staged again.
    staged_a = staged_b = staged_rows = staged_length = a_lines = b_lines = 0
    # A thread starts on the same share in every call, which its core's cache may still hold, then helps with the rest.
    share_size = (plan.tiles - 1) // plan.shares + 1
    finished = 0
    while finished < plan.shares and not atomic_load(job_address + _HALTED):
        share = (seat + finished) % plan.shares
        first = share * share_size + atomic_add(job_address + _CLAIMED + 8 * share, plan.batch)
        end = min((share + 1) * share_size, plan.tiles)
        finished += first + plan.batch >= end
        for tile in range(first, min(first + plan.batch, end)):
            at_a, at_b, at_out, rows, length = _locate(job, plan, tile, scratch)
            resized = rows != staged_rows or length != staged_length
            if resized or at_a != staged_a:
                a_lines = _stage(plan, a, at_a, rows, length, scratch)
            if resized or at_b != staged_b:
                b_lines = _stage(plan, b, at_b, rows, length, scratch)
            staged_a, staged_b, staged_rows, staged_length = at_a, at_b, rows, length

            halt = atomic_load(job.stop)
            for row in range(rows):
                _prefetch(a, at_a, row)
                _prefetch(b, at_b, row)
                _prefetch(out, at_out, row)
                result = (scratch + out.copied if out.copy else at_out) + row * out.raw_pitch
                mask = scratch + out.converted if out.cast else result
                lines = (a_lines + row * a.pitch, b_lines + row * b.pitch, mask, length, job_address)
                halt |= call(plan.predicate, lines)
                if out.cast:
                    call(out.cast, (result, mask, length))
            if out.copy:
                _copy(plan, out, at_out, out.strides, scratch + out.copied, out.copied_strides, scratch)
            if halt:
                atomic_add(job_address + _HALTED, 1)
                return 0
    return 0


@jitable
def _locate(job: Any, plan: Any, tile: int, extents: int) -> tuple[int, int, int, int, int]:
    """Where a tile starts in each tensor, its rows and their length. Its extent along each axis goes to `extents`."""
    at_a, at_b, at_out, length = job.a, job.b, job.out, 1
    for axis in range(plan.rank - 1, -1, -1):
        count, block = word(plan.counts, axis), word(plan.block, axis)
        start = tile % count * block
        tile //= count
        extent = min(block, word(plan.sizes, axis) - start)
        set_word(extents, axis, extent)
        length *= extent if axis > plan.row_axis else 1
        at_a += start * word(_operand(plan.a).strides, axis)
        at_b += start * word(_operand(plan.b).strides, axis)
        at_out += start * word(_operand(plan.out).strides, axis)
    return at_a, at_b, at_out, word(extents, plan.row_axis), length


@jitable
def _prefetch(operand: Any, at: int, row: int) -> None:
    for offset in range(0, operand.prefetch, CACHE_LINE):
        prefetch(at + (row + _ROWS_AHEAD) * operand.raw_pitch + offset)


@jitable
def _stage(plan: Any, operand: Any, at: int, rows: int, length: int, scratch: int) -> int:
    """Make an input's lines contiguous and of the predicate's dtype, and return where the first one is."""
    if operand.copy:
        _copy(plan, operand, scratch + operand.copied, operand.copied_strides, at, operand.strides, scratch)
        at = scratch + operand.copied
    if operand.cast:
        for row in range(rows):
            call(
                operand.cast, (scratch + operand.converted + row * operand.pitch, at + row * operand.raw_pitch, length)
            )
        at = scratch + operand.converted
    return at


@jitable
def _copy(plan: Any, operand: Any, to: int, to_strides: int, at: int, at_strides: int, extents: int) -> None:
    """Move a tile one plane at a time, in ascending order."""
    rows, columns = operand.copy_rows, operand.copy_columns
    plane = 0
    while True:
        rest, plane_to, plane_at = plane, to, at
        for axis in range(plan.rank - 1, plan.row_axis - 1, -1):
            if rest and axis != rows and axis != columns:
                index = rest % word(extents, axis)
                rest //= word(extents, axis)
                plane_to += index * word(to_strides, axis)
                plane_at += index * word(at_strides, axis)
        if rest:
            return
        destination = (plane_to, word(to_strides, rows), word(to_strides, columns))
        source = (plane_at, word(at_strides, rows), word(at_strides, columns))
        call(operand.copy, destination + source + (word(extents, rows), word(extents, columns)))
        plane += 1
