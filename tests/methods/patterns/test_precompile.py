"""The tiny inputs of parallel compilation have the types of real ones."""

import pytest

from warpmill import mine_patterns
from warpmill.core.jit import is_missing_from_cache
from warpmill.methods.patterns import candidates, cpu, domains, level_index, plans, precompile
from warpmill.methods.patterns.search_batch import GRAPHS

nx = pytest.importorskip("networkx")

KERNELS = (
    candidates.extend_patterns,
    cpu._filter_work_items,
    domains._count_slots_by_class,
    domains._intersect_parent_domains,
    level_index._hash_patterns,
    plans._plan_candidates,
)


def test_precompiled_signatures_are_those_of_mining():
    precompile._compile_planning()
    precompile._compile_extension()
    precompile._compile_search(GRAPHS)
    assert not is_missing_from_cache(candidates.extend_patterns)
    mine_patterns(nx.cycle_graph(4), 1, device="cpu")
    mine_patterns([nx.cycle_graph(4, nx.DiGraph)] * 2, 1, device="cpu")
    assert [len(kernel.signatures) for kernel in KERNELS] == [1] * len(KERNELS)
