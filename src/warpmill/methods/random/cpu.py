"""Threefry-4x32 (Salmon et al. 2011) in SIMD vectors. `kernels/threefry.cuh` is the GPU counterpart.

Element i of a stream uses word `i % 4` of the block whose counter is `(i // 4 low, i // 4 high, 0, 0)`. If the element
needs 64 bits, its low half is the same word of the block whose third counter word is 1. The key is
`(seed low, seed high, stream, attempt)`, where `attempt` counts the rejections of an integer.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from warpmill.core.thread_pool import run_in_pool
from warpmill.drivers.cpu.scalars import compile_inline, compile_kernel, fma
from warpmill.drivers.cpu.tracing import register_specialization, trace_intrinsic
from warpmill.drivers.cpu.vectors import Pointer, Value
from warpmill.methods.random.draws import (
    DEFAULT_ROUND_COUNT,
    WORDS_PER_BLOCK,
    BlockRange,
    Distribution,
    DistributionKind,
)

# The rotation distances of the two word pairs, by round modulo 8.
_ROTATIONS = ((10, 26), (11, 21), (13, 27), (23, 5), (6, 20), (17, 11), (25, 10), (18, 20))
_KEY_SCHEDULE_PARITY = 0x1BD11BDA
_ROUNDS_PER_KEY_INJECTION = 4
_WORD_BITS = 32

_LANE_COUNT = 64  # A vector contains one word of this many consecutive blocks.
_BLOCKS_PER_TASK = 1 << 16
_SPECIALIZATION_KEY = register_specialization(_LANE_COUNT)

# Indices into the kernels' `parameters`.
_SEED, _STREAM, _FIRST_BLOCK, _MINIMUM, _SPAN = range(5)
# Indices into the kernels' `transform`.
_SHIFT, _SCALE, _MAXIMUM = range(3)
# Indices into the kernels' `buffers`. The first two are also the third counter word of their blocks.
_HIGH_HALF, _LOW_HALF, _PENDING_FLAGS = range(3)
_BUFFER_COUNT = 3


def compute_blocks(counters: np.ndarray, keys: np.ndarray, round_count: int) -> np.ndarray:
    """Return the Threefry block of each row of `counters` and `keys`, after `round_count` rounds."""
    return np.stack(_apply_threefry(list(counters.T), list(keys.T), round_count), axis=1)


def draw_blocks(distribution: Distribution, blocks: BlockRange, thread_count: int) -> np.ndarray:
    """Return the values of `distribution` for `blocks`, one row per block, using `thread_count` threads."""
    values = np.empty((blocks.block_count, WORDS_PER_BLOCK), distribution.dtype)
    tasks = [
        partial(_draw_chunk, distribution, blocks, start, values[start : start + _BLOCKS_PER_TASK])
        for start in range(0, blocks.block_count, _BLOCKS_PER_TASK)
    ]
    if thread_count == 1 or len(tasks) == 1:
        # Run `tasks` on the calling thread, because a single-thread pool would serialise concurrent callers.
        for task in tasks:
            task()
    else:
        run_in_pool(thread_count, tasks)
    return values


def _draw_chunk(distribution: Distribution, blocks: BlockRange, start: int, values: np.ndarray) -> None:
    """Fill `values` from the block at index `start` of `blocks` on."""
    buffers = np.empty((_BUFFER_COUNT, WORDS_PER_BLOCK, _LANE_COUNT), np.uint32)
    span = distribution.span
    parameters = np.array(
        [blocks.seed, blocks.stream, blocks.first_block + start, distribution.minimum, span], np.uint64
    )
    transform = (distribution.shift, distribution.scale, distribution.maximum)
    if distribution.kind == DistributionKind.UNIFORM:
        _fill_uniform(parameters, np.array(transform, values.dtype), buffers, values)
    elif distribution.kind == DistributionKind.NORMAL:
        _fill_normal(parameters, np.array(transform, np.float64), buffers, values)
    else:
        needs_64_bits = not 0 < span <= 2**32
        bit_count = 64 if needs_64_bits else 32
        rejection_threshold = 2**bit_count % span if span else 0
        _fill_integers(parameters, np.uint64(rejection_threshold), needs_64_bits, buffers, values.view(np.uint64))


def _apply_threefry[Word: (np.ndarray, Value)](
    counter: Sequence[Word], key: Sequence[Word], round_count: int
) -> list[Word]:
    """Encrypt the four words of `counter` with `key`. A word is a uint32 array or a traced value."""
    key_schedule = list(key)
    key_schedule.append(key[0] ^ key[1] ^ key[2] ^ key[3] ^ _KEY_SCHEDULE_PARITY)
    state = [word + key_schedule[i] for i, word in enumerate(counter)]
    for round_index in range(round_count):
        for pair_index, rotation in enumerate(_ROTATIONS[round_index % len(_ROTATIONS)]):
            # Words 1 and 3 alternate between the pairs, which implements the word permutation without moves.
            i = 2 * pair_index
            j = (i + 1 + 2 * round_index) % WORDS_PER_BLOCK
            state[i] = state[i] + state[j]
            state[j] = (state[j] << rotation | state[j] >> (_WORD_BITS - rotation)) ^ state[i]
        if (round_index + 1) % _ROUNDS_PER_KEY_INJECTION == 0:
            injection_index = (round_index + 1) // _ROUNDS_PER_KEY_INJECTION
            state = [word + key_schedule[(injection_index + i) % len(key_schedule)] for i, word in enumerate(state)]
            state[-1] = state[-1] + injection_index
    return state


@trace_intrinsic
def _encrypt_counters(lane_count: int, words: Pointer, parameters: Pointer, half: Value, attempt: Value) -> None:
    """Overwrite `words` with blocks. On entry, its first two vectors contain the halves of the block indices."""
    vectors = words.view_as_vectors(lane_count)
    seed = parameters[_SEED]
    key = [word.astype("int32") for word in (seed, seed >> _WORD_BITS, parameters[_STREAM], attempt)]
    counter = [vectors[0], vectors[1], half.astype("int32").broadcast_to_lanes(lane_count), vectors[0] * 0]
    for i, word in enumerate(_apply_threefry(counter, key, DEFAULT_ROUND_COUNT)):
        vectors[i] = word


@compile_inline
def _generate_words(buffers: np.ndarray, parameters: np.ndarray, start: int, half: int, attempt: int) -> None:
    """Fill `buffers[half]` with one block per lane, from the block at index `start` of the chunk on."""
    words = buffers[half]
    for lane in range(_LANE_COUNT):
        block_index = np.int64(parameters[_FIRST_BLOCK]) + start + lane
        words[0, lane] = block_index
        words[1, lane] = block_index >> _WORD_BITS
    _encrypt_counters(_SPECIALIZATION_KEY, (words, parameters, half, attempt))


@compile_kernel
def _fill_uniform(parameters: np.ndarray, transform: np.ndarray, buffers: np.ndarray, values: np.ndarray) -> None:
    """Fill `values` from fractions in [0, 1), which are the top 24 bits for float32 and the top 53 for float64."""
    float_type = values.dtype.type
    words_per_value = values.itemsize // buffers.itemsize
    for start in range(0, len(values), _LANE_COUNT):
        for half in range(words_per_value):
            _generate_words(buffers, parameters, start, half, np.int64(0))
        for lane in range(min(_LANE_COUNT, len(values) - start)):
            for i in range(WORDS_PER_BLOCK):
                high_word = buffers[_HIGH_HALF, i, lane]
                if words_per_value == 1:
                    fraction = float_type(np.int32(high_word >> 8)) * float_type(2.0**-24)
                else:
                    significand = np.int64(high_word) << 21 | np.int64(buffers[_LOW_HALF, i, lane]) >> 11
                    fraction = float_type(significand) * float_type(2.0**-53)
                # `value` can round up to the exclusive upper bound, so it is clamped to transform[_MAXIMUM].
                value = fma(fraction, transform[_SCALE], transform[_SHIFT])
                values[start + lane, i] = min(value, transform[_MAXIMUM])


@compile_kernel
def _fill_normal(parameters: np.ndarray, transform: np.ndarray, buffers: np.ndarray, values: np.ndarray) -> None:
    """Fill `values` by the Box-Muller transform of each pair of words."""
    for start in range(0, len(values), _LANE_COUNT):
        _generate_words(buffers, parameters, start, np.int64(_HIGH_HALF), np.int64(0))
        for lane in range(min(_LANE_COUNT, len(values) - start)):
            for i in (0, 2):
                # Adding 0.5 keeps the argument of the logarithm positive.
                fraction = (buffers[_HIGH_HALF, i, lane] + 0.5) * 2.0**-32
                radius = math.sqrt(-2 * math.log(fraction)) * transform[_SCALE]
                angle = buffers[_HIGH_HALF, i + 1, lane] * (2.0**-31 * math.pi)
                values[start + lane, i] = transform[_SHIFT] + radius * math.cos(angle)
                values[start + lane, i + 1] = transform[_SHIFT] + radius * math.sin(angle)


@compile_kernel
def _fill_integers(
    parameters: np.ndarray, rejection_threshold: int, needs_64_bits: bool, buffers: np.ndarray, values: np.ndarray
) -> None:
    """Fill `values` by Lemire's multiplication, or by a 64-bit remainder if the span exceeds 2^32.

    Samples below `rejection_threshold` would bias the result, so they are drawn again with the next attempt's key.
    """
    minimum = parameters[_MINIMUM]
    span = parameters[_SPAN]
    word_bits = np.uint64(_WORD_BITS)
    pending_flags = buffers[_PENDING_FLAGS]
    words_per_value = 2 if needs_64_bits else 1
    for start in range(0, len(values), _LANE_COUNT):
        active_lane_count = min(_LANE_COUNT, len(values) - start)
        pending_count = WORDS_PER_BLOCK * active_lane_count
        attempt = np.int64(0)
        while pending_count:
            for half in range(words_per_value):
                _generate_words(buffers, parameters, start, half, attempt)
            for lane in range(active_lane_count):
                for i in range(WORDS_PER_BLOCK):
                    if attempt == 0 or pending_flags[i, lane]:
                        high_word = np.uint64(buffers[_HIGH_HALF, i, lane])
                        # Computing `bits` and `product` before any branch doubles the speed for small spans.
                        bits = high_word << word_bits | np.uint64(buffers[_LOW_HALF, i, lane])
                        product = high_word * span
                        sample = bits if needs_64_bits else product << word_bits >> word_bits
                        is_rejected = sample < rejection_threshold
                        if needs_64_bits:  # noqa: SIM108 (the alternative is a nested conditional expression)
                            increment = bits % span if span else bits
                        else:
                            increment = product >> word_bits
                        values[start + lane, i] = minimum + increment
                        pending_flags[i, lane] = is_rejected
                        pending_count -= not is_rejected
            attempt += 1
