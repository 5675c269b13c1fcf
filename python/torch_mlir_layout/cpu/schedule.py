"""Chooses the tiles and blocks of a nest from its sizes and the machine. It knows no IR."""

import math
from dataclasses import dataclass

from .indices import Index
from .machine import Machine

# A dynamic size is taken to be this large. No small number divides it, as none may at run time.
_ASSUMED = 53
# So many multiply-adds must be under way for a core to start two in each cycle.
_IN_FLIGHT = 8
# Each row of a tile may need a register for its address.
_MOST_ROWS = 8
_SMALLEST_VECTOR_BYTES = 16
# A block of rows shares each piece of the weight while that is in the cache.
_TILES_IN_A_BLOCK = 16


@dataclass(frozen=True)
class Tile:
    """The sums that stay in registers."""

    rows: int
    vectors: int
    lanes: int

    @property
    def columns(self) -> int:
        return self.vectors * self.lanes


def assumed(size: Index) -> int:
    return size if isinstance(size, int) else _ASSUMED


def lanes_for(machine: Machine, columns: Index, bits: int) -> int:
    """The widest vector of which the columns fill more than half."""
    width = machine.vector_bytes
    while width > _SMALLEST_VECTOR_BYTES and assumed(columns) * bits <= 4 * width:
        width //= 2
    return width * 8 // bits


def product_tiles(machine: Machine, rows: Index, columns: Index, lanes: int, spare: int = 0) -> list[Tile]:
    """Those of a matmul that fit the registers, less `spare` ones, with the fastest first."""
    vectors = -(-assumed(columns) // lanes) if isinstance(columns, int) else 12
    # With 32 registers, a multiply-add can read the last row's number from memory.
    free = machine.registers - spare - (machine.registers < 32 or machine.architecture != "x86_64")

    def cycles(tile: Tile) -> float:
        def step(count: int) -> float:
            loads = tile.rows + count
            return max(tile.rows * count, loads, _IN_FLIGHT) + 0.3 * loads + 0.3 * count + 1 if count else 0

        whole, rest = divmod(vectors, tile.vectors)
        tiles = -(-rows // tile.rows) if isinstance(rows, int) else _ASSUMED / tile.rows + 0.5
        return tiles * (whole * step(tile.vectors) + step(rest))

    tiles = [
        Tile(height, width, lanes)
        for height in range(1, min(_MOST_ROWS, assumed(rows)) + 1)
        for width in range(1, min(_IN_FLIGHT, vectors) + 1)
        if (height + 1) * width <= free
    ]
    return sorted(tiles, key=cycles)


def window_tiles(machine: Machine, width: Index, channels: Index, lanes: int, taps: int) -> list[Tile]:
    """Those of a depthwise layer or a pool, whose rows are adjacent pixels, with the fastest first."""
    vectors, pixels = -(-assumed(channels) // lanes), assumed(width)

    def cycles(tile: Tile) -> float:
        loads = tile.rows + 2 * taps - 1
        step = max(tile.rows * tile.vectors, _IN_FLIGHT) * taps + loads * tile.vectors + 4
        return -(-pixels // tile.rows) * vectors / tile.vectors * step

    tiles = [
        Tile(height, count, lanes)
        for height in range(1, min(_MOST_ROWS, pixels) + 1)
        for count in range(1, min(_IN_FLIGHT, vectors) + 1)
        if count == 1 or height * count <= _IN_FLIGHT
        if height * count + min(taps, 7) + 2 <= machine.registers
    ]
    return sorted(tiles, key=cycles)


def depth_chunk(machine: Machine, depth: int, bytes_per_step: int) -> int:
    """A divisor of the depth, such that the weights of one chunk and of the next stay in the cache."""
    most = machine.cache_bytes * 3 // 8 // bytes_per_step
    return next((size for size in range(min(most, depth), 31, -1) if depth % size == 0), depth)


def winograd_side(images: Index, sizes: list[Index], inputs: Index, outputs: Index) -> int | None:
    """The side of a patch. With few patches, the wider weights would cost more than they save."""
    if isinstance(inputs, int) and isinstance(outputs, int) and min(inputs, outputs) >= 16:
        for side, fewest in ((4, 8 if inputs * outputs < 40_000 else 25), (2, 36)):
            patches = math.prod(-(-assumed(size) // side) for size in sizes) * (
                images if isinstance(images, int) else 1
            )
            if patches >= fewest and min(map(assumed, sizes)) >= 2 * side:
                return side
    return None


def tiles_in_a_block(tiles: Index, most: int = _TILES_IN_A_BLOCK) -> int:
    """Makes the blocks about equal."""
    most = max(1, min(most, _TILES_IN_A_BLOCK))
    return -(-tiles // -(-tiles // most)) if isinstance(tiles, int) else most
