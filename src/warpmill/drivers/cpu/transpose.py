"""Interleave records from arbitrary addresses into SIMD lanes, in traced code."""

from warpmill.drivers.cpu.vectors import Pointer, Value, emit_loop

# The consecutive elements that are loaded from a record at a time. Shuffles within 4 lanes are the cheapest.
CHUNK_SIZE = 4


def interleave_records(
    end_addresses: Pointer, record_sizes: Value, padding: float, element_count: Value, target_end: Pointer
) -> None:
    """Store the last `element_count` elements of one record per lane in the vectors that precede `target_end`.

    The record of lane k precedes the address `end_addresses[k]`. Elements before its last `record_sizes[k]` become
    `padding`, but must be readable. `element_count` is rounded up to a multiple of `CHUNK_SIZE`.
    """
    builder = target_end.builder
    element_type = target_end.element_type

    def load_chunk(lane: int, offset: Value) -> Value:
        address = builder.inttoptr(end_addresses[lane].llvm_value, element_type.as_pointer())
        return (Pointer(builder, address, element_type) + offset).view_as_vectors(CHUNK_SIZE)[0]

    def copy_chunks(chunk_index: Value) -> None:
        offset = (chunk_index - chunk_count) * CHUNK_SIZE
        chunks = [load_chunk(lane, offset) for lane in range(target_end.lane_count)]
        vectors = [_concatenate_vectors(chunks[lane::CHUNK_SIZE]) for lane in range(CHUNK_SIZE)]
        for index, vector in enumerate(_transpose_chunks(vectors)):
            target_end[offset + index] = (record_sizes < 0 - (offset + index)).select_values(padding, vector)

    chunk_count = (element_count + (CHUNK_SIZE - 1)) / CHUNK_SIZE
    emit_loop(0, chunk_count, [], copy_chunks)


def _concatenate_vectors(vectors: list[Value]) -> Value:
    """Return the concatenation of `vectors`, whose count is a power of two."""
    while len(vectors) > 1:
        lanes = range(2 * vectors[0].lane_count)
        vectors = [low.shuffle_lanes(lanes, high) for low, high in zip(vectors[::2], vectors[1::2], strict=True)]
    return vectors[0]


def _transpose_chunks(vectors: list[Value]) -> list[Value]:
    """Transpose each square of `CHUNK_SIZE` lanes of the `CHUNK_SIZE` `vectors`, by interleaving them twice."""
    lane_count = vectors[0].lane_count
    low_lanes = [
        lane - lane % CHUNK_SIZE + lane % CHUNK_SIZE // 2 + lane % 2 * lane_count for lane in range(lane_count)
    ]
    high_lanes = [lane + CHUNK_SIZE // 2 for lane in low_lanes]
    for _ in range(2):
        vectors = [
            vectors[k].shuffle_lanes(lanes, vectors[k + 2]) for k in range(2) for lanes in (low_lanes, high_lanes)
        ]
    return vectors
