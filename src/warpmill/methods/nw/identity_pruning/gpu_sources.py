"""Generate the translation units of the bounds' CUDA kernels. This module requires no GPU."""

from warpmill.methods.nw.identity_pruning.bounds import SEGMENT_COUNT, BoundSettings


def generate_qgram_source(settings: BoundSettings, qgram_length: int) -> str:
    """Return the source of the kernels that index and scan the q-grams of `qgram_length`, for `settings`."""
    macros = {"SYMBOL_BITS": settings.symbol_bits, "QGRAM_LENGTH": qgram_length, "SEGMENT_COUNT": SEGMENT_COUNT}
    return _generate_source("identity_qgrams.cuh", settings, macros)


def generate_edit_source(settings: BoundSettings) -> str:
    """Return the source of the kernels that build bit profiles and compute the edit bound, for `settings`."""
    return _generate_source("identity_edits.cuh", settings, {})


def _generate_source(header: str, settings: BoundSettings, macros: dict[str, int]) -> str:
    all_macros = {"MODE": settings.mode, "ALPHABET_SIZE": settings.alphabet_size, **macros}
    return "".join(f"#define {name} {value}\n" for name, value in all_macros.items()) + f'#include "{header}"\n'
