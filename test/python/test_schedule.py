"""The tiles and blocks of the CPU back end fit the machine, at every size."""

from itertools import product

import pytest

from torch_mlir_layout.cpu import schedule
from torch_mlir_layout.cpu.indices import Size
from torch_mlir_layout.cpu.machine import Machine

MACHINES = {
    "avx512": Machine(64, 32),
    "avx2": Machine(32, 16),
    "sse": Machine(16, 15),
    "neon": Machine(16, 32, architecture="aarch64"),
}
SIZES = [1, 2, 3, 7, 8, 9, 17, 64, 197, 100_000, Size("dynamic")]
each_machine = pytest.mark.parametrize("machine", MACHINES.values(), ids=MACHINES)


@each_machine
def test_each_tile_of_a_matmul_fits_the_registers_and_the_layer(machine):
    for rows, columns, bits, spare in product(SIZES, SIZES, (32, 64), (0, 5)):
        lanes = schedule.lanes_for(machine, columns, bits)
        assert 16 <= lanes * bits // 8 <= machine.vector_bytes
        tiles = schedule.product_tiles(machine, rows, columns, lanes, spare)
        assert tiles
        for tile in tiles:
            # AVX-512 alone needs no register for the number on the left.
            number = machine.vector_bytes < 64
            assert tile.rows * tile.vectors + tile.vectors + number + spare <= machine.registers
            assert not isinstance(rows, int) or tile.rows <= rows
            assert not isinstance(columns, int) or tile.columns < columns + lanes


@each_machine
def test_each_tile_of_a_window_fits_the_registers_and_the_row(machine):
    for width, channels, taps in product(SIZES, SIZES, (1, 3, 7, 31)):
        tiles = schedule.window_tiles(
            machine, width, channels, schedule.lanes_for(machine, channels, 32), taps
        )
        assert tiles
        for tile in tiles:
            assert tile.rows * tile.vectors + min(taps, 7) < machine.registers
            assert not isinstance(width, int) or tile.rows <= width


@each_machine
def test_chunks_divide_the_depth(machine):
    for depth, step in product((1, 31, 64, 1009, 4096, 50_257), (16, 256, 2304, 1 << 20)):
        assert depth % schedule.depth_chunk(machine, depth, step) == 0


def test_a_block_has_no_more_tiles_than_there_is_room_for():
    for tiles, room in product(SIZES, (-1, 1, 5, 100)):
        assert 1 <= schedule.tiles_in_a_block(tiles, room) <= max(room, 1)
