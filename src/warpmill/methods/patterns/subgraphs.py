"""Mine frequent connected subgraphs.

For each level, the calling process generates the candidates and compiles them into batches of searches. Workers run
the batches on a CPU or a GPU, and the calling process derives the supports from their results.

Besides the keys of every `Level`, a level has `codes`, the minimum DFS codes, and `domain_vertex_offsets`. Its
`domains` are the words of the bit sets that the module `domains` describes.
"""

import json
import logging
import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import batched, chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from warpmill.core.arrays import compute_offsets
from warpmill.core.arrow import encode_strings
from warpmill.core.errors import WarpmillError
from warpmill.core.graphs import Graphs
from warpmill.core.options import DeviceName
from warpmill.core.thread_pool import run_in_pool
from warpmill.methods.patterns.candidates import (
    Candidates,
    allocate_candidates,
    concatenate_candidates,
    create_single_edge_candidates,
    generate_candidates,
)
from warpmill.methods.patterns.cpu import NO_IMAGE, CpuSearch
from warpmill.methods.patterns.dfs_codes import extract_vertex_labels
from warpmill.methods.patterns.domains import Domains, compute_supports, create_domains
from warpmill.methods.patterns.extensions import collect_edge_types, compute_extension_bounds
from warpmill.methods.patterns.feasibility import check_count_feasibility
from warpmill.methods.patterns.graph_index import RankedGraph, rank_graph
from warpmill.methods.patterns.level_index import build_level_index
from warpmill.methods.patterns.miner import (
    Level,
    LimitReached,
    Miner,
    MiningTuning,
    create_empty_supports,
    encode_classes,
    partition_by_cost,
)
from warpmill.methods.patterns.notation import PatternFormatter
from warpmill.methods.patterns.options import PatternOptions
from warpmill.methods.patterns.plans import plan_searches
from warpmill.methods.patterns.precompile import precompile_kernels
from warpmill.methods.patterns.search_batch import COUNT, GRAPHS, MEASURE_BY_NAME, SLOTS_PER_WORD, SearchBatch

if TYPE_CHECKING:
    from warpmill.methods.patterns.gpu import GpuSearch

log = logging.getLogger(__name__)

_SECONDS_PER_EDGE = {"cpu": 1e-5, "gpu": 1e-7}
# The range of the number of extensions that a thread tests at once. The maximum bounds the memory of its candidates.
_MIN_CHUNK_EXTENSIONS = 1 << 15
_MAX_CHUNK_EXTENSIONS = 1 << 17
_MAX_EMBEDDING_COUNT = 2.0**62  # Half the range of int64, as a margin for rounding.
_MAX_SAMPLE_EMBEDDINGS = 10  # Per pattern, in the column `occurrences`.
_OCCURRENCE_BATCH_SIZE = 4096  # The number of patterns whose occurrences are searched at once.


class SubgraphContext(NamedTuple):
    """The state with which the calling process interprets the result of a `SearchBatch`."""

    candidates: Candidates
    domains: Domains
    batch: SearchBatch


class SubgraphWorker:
    """Run batches of searches in `graph` on `device`."""

    def __init__(self, graph: RankedGraph, class_count: int, device: DeviceName, thread_count: int) -> None:
        self._search: CpuSearch | GpuSearch
        if device == "gpu":
            from warpmill.methods.patterns import gpu

            self._search = gpu.GpuSearch(graph, class_count)
        else:
            self._search = CpuSearch(graph, class_count, thread_count)

    def __call__(self, task: SearchBatch, seconds: float | None) -> np.ndarray | None:
        """Return the result of `task`, or None if it was cancelled or exceeded the timeout `seconds`."""
        timer = threading.Timer(seconds or 0, self.cancel)
        if seconds is not None:
            timer.start()
        try:
            result = self._search.run_batch(task)
        finally:
            timer.cancel()
        return None if self._search.cancel_flag[0] else result

    def cancel(self) -> None:
        """Stop the running task and all later ones."""
        self._search.cancel_flag[0] = 1


class SubgraphMiner(Miner[SubgraphContext, SearchBatch, np.ndarray]):
    """Mine the frequent subgraphs of one graph or of a collection."""

    def __init__(self, graphs: Graphs, options: PatternOptions, tuning: MiningTuning) -> None:
        self.options = _resolve_options(graphs, options)
        self.classes = encode_classes(graphs.labels, len(graphs))
        self.max_level = options.max_edges
        self._graphs = graphs if self.options.edge_labels else replace(graphs, edge_labels=None)
        self._tuning = tuning
        self._measure = MEASURE_BY_NAME[self.options.support]
        min_support = options.resolve_min_support(len(graphs))
        # The minimum support for extending a pattern. COUNT is not anti-monotone, so it disables pruning.
        self._pruning_support = 1 if self._measure == COUNT else min_support
        if self._measure == COUNT:
            check_count_feasibility(self._graphs, options)
        self._ranked_graph = rank_graph(self._graphs, self.classes.codes, self._pruning_support, tuning.hub_degree)
        self.create_worker = partial(SubgraphWorker, self._ranked_graph, self.classes.class_count)
        log.info("%s: support is %s, and min_support is %d", graphs.source, self.options.support, min_support)

    def estimate_seconds(self, device: DeviceName) -> float:
        """Estimate the run time on `device` from the number of edges that can be in a frequent pattern."""
        return len(self._ranked_graph.edges) * _SECONDS_PER_EDGE[device]

    def generate_tasks(
        self, levels: list[Level], thread_count: int
    ) -> Iterator[tuple[float, SubgraphContext, SearchBatch]]:
        """Yield the searches for the candidates that extend the last of `levels`, or for single edges."""
        if not levels:
            precompile_kernels(self._measure, thread_count)
            yield from self._plan_tasks(create_single_edge_candidates(self._ranked_graph), None, 1.0)
            return
        parent_level = levels[-1]
        parent_domains = Domains(
            words=parent_level["domains"],
            offsets=compute_offsets(parent_level["domain_sizes"]),
            vertex_offsets=parent_level["domain_vertex_offsets"],
        )
        for level_fraction, candidates in self._generate_candidate_batches(levels, thread_count):
            if self._measure == COUNT and len(candidates.codes):
                self._check_count_overflow(candidates, parent_level["support"])
            yield from self._plan_tasks(candidates, parent_domains, level_fraction)

    def filter_frequent_patterns(self, context: SubgraphContext, result: np.ndarray) -> Level:
        """Return the candidates of `context` that are to be extended, given the `result` of their searches."""
        candidates, domains, batch = context
        if self._measure == COUNT:
            domain_words = domains.words
            class_supports = result // candidates.automorphism_counts[:, None]
            supports = class_supports.sum(axis=1)
        else:
            domain_words = result
            supports, class_supports = compute_supports(batch, result, self._ranked_graph, self.classes.class_count)
        keep_mask = supports >= self._pruning_support
        domain_sizes = np.diff(domains.offsets)
        return {
            "codes": candidates.codes[keep_mask],
            "parents": candidates.parents[keep_mask],
            "support": supports[keep_mask],
            "class_support": class_supports[keep_mask],
            "domain_vertex_offsets": domains.vertex_offsets[keep_mask],
            "domain_sizes": domain_sizes[keep_mask],
            "domains": domain_words[np.repeat(keep_mask, domain_sizes)],
        }

    def create_empty_level(self) -> Level:
        """Return an empty level of single-edge patterns."""
        candidates = allocate_candidates(candidate_count=0, edge_count=1)
        supports = create_empty_supports(self.classes.class_count)
        return {"codes": candidates.codes, "parents": candidates.parents, **supports}

    def generate_columns(
        self, levels: list[Level], selected_rows: list[np.ndarray], thread_count: int
    ) -> Iterator[dict[str, pa.Array]]:
        """Yield the columns for the `selected_rows` of each of `levels`. Occurrences are searched on the CPU."""
        search = None
        if self.options.occurrences:
            search = CpuSearch(self._ranked_graph, self.classes.class_count, thread_count)
        formatter = PatternFormatter(self._graphs)
        for level, rows in zip(levels, selected_rows, strict=True):
            codes = level["codes"][rows]
            columns = formatter.format_columns(codes, level["support"][rows])
            if search is not None:
                columns["occurrences"] = self._format_occurrences(codes, search)
            yield columns

    def _generate_candidate_batches(self, levels: list[Level], thread_count: int) -> Iterator[tuple[float, Candidates]]:
        """Extend the last of `levels` in parallel chunks, and yield (fraction of its patterns, their candidates)."""
        codes = levels[-1]["codes"]
        edge_types = collect_edge_types(levels[0]["codes"], self._ranked_graph)
        extension_bounds = compute_extension_bounds(codes, edge_types)
        level_index = build_level_index(codes, self._graphs.directed)
        extend_chunk = partial(
            generate_candidates, level_index, edge_types, extension_bounds, self.options.max_vertices
        )
        extensions_per_thread = extension_bounds.sum() // thread_count + 1
        extensions_per_chunk = int(np.clip(extensions_per_thread, _MIN_CHUNK_EXTENSIONS, _MAX_CHUNK_EXTENSIONS))
        for chunks in batched(partition_by_cost(extension_bounds, extensions_per_chunk), thread_count):
            chunk_batches = run_in_pool(thread_count, [partial(extend_chunk, chunk) for chunk in chunks])
            yield sum(map(len, chunks)) / len(codes), concatenate_candidates(list(chain(*chunk_batches)))

    def _plan_tasks(
        self, candidates: Candidates, parent_domains: Domains | None, level_fraction: float
    ) -> Iterator[tuple[float, SubgraphContext, SearchBatch]]:
        """Split `candidates`, which are `level_fraction` of their level, into tasks of bounded size."""
        graph = self._ranked_graph
        candidate_count = len(candidates.codes)
        if self._measure == GRAPHS:
            slot_counts = np.full(candidate_count, len(self._graphs))
        else:
            slot_counts = np.diff(graph.label_offsets)[extract_vertex_labels(candidates.codes)].sum(axis=1)
        for indices in partition_by_cost(slot_counts // SLOTS_PER_WORD + 1, self._tuning.work_items_per_task):
            task_candidates = candidates.select_range(indices)
            domains = create_domains(task_candidates, parent_domains, graph, self._measure)
            batch = plan_searches(task_candidates, domains, graph, self._measure, self._pruning_support)
            task_fraction = level_fraction * len(indices) / candidate_count
            yield task_fraction, SubgraphContext(task_candidates, domains, batch), batch

    def _check_count_overflow(self, candidates: Candidates, parent_supports: np.ndarray) -> None:
        """Raise `LimitReached` if the embedding count of one of `candidates` can overflow int64.

        Each subgraph is an occurrence of the last parent plus one adjacent edge, and is found once per automorphism.
        """
        edge_count = candidates.parents.shape[1]
        max_degree = np.bincount(self._graphs.edges.ravel()).max()
        subgraph_bounds = parent_supports[candidates.parents[:, -1]] * float(edge_count * max_degree)
        if (subgraph_bounds * candidates.automorphism_counts).max() >= _MAX_EMBEDDING_COUNT:
            raise LimitReached(
                f"the count of a pattern with {edge_count} edges could overflow 64 bits; "
                f"set max_edges to {edge_count - 1}"
            )

    def _format_occurrences(self, codes: np.ndarray, search: CpuSearch) -> pa.Array:
        """Return a JSON list for each of `codes`: the graphs that contain it or, in one graph, sample embeddings."""
        list_occurrences = self._list_containing_graphs if len(self._graphs) > 1 else self._list_sample_embeddings
        json_lists = []
        for start in range(0, len(codes), _OCCURRENCE_BATCH_SIZE):
            for occurrences in list_occurrences(codes[start : start + _OCCURRENCE_BATCH_SIZE], search):
                json_lists.append(json.dumps(occurrences, ensure_ascii=False))
        return encode_strings(json_lists)

    def _list_containing_graphs(self, codes: np.ndarray, search: CpuSearch) -> Iterator[list[str]]:
        """Yield the ids of the graphs that contain each of `codes`."""
        domain_words = search.run_batch(self._plan_occurrence_searches(codes, GRAPHS)).reshape(len(codes), -1)
        for graph_mask in np.unpackbits(domain_words.view(np.uint8), axis=1, bitorder="little"):
            yield [self._graphs.ids[graph] for graph in np.flatnonzero(graph_mask).tolist()]

    def _list_sample_embeddings(self, codes: np.ndarray, search: CpuSearch) -> Iterator[list[list[str]]]:
        """Yield sample embeddings of each of `codes`, each as the ids of the images of its vertices."""
        vertex_ids = self._graphs.vertex_ids
        vertex_by_rank = self._ranked_graph.vertex_by_rank
        batch = self._plan_occurrence_searches(codes, COUNT)  # COUNT plans require no domains.
        for samples in search.sample_embeddings(batch, _MAX_SAMPLE_EMBEDDINGS).tolist():
            yield [
                [vertex_ids[vertex_by_rank[rank]] for rank in ranks if rank != NO_IMAGE]
                for ranks in samples
                if ranks[0] != NO_IMAGE
            ]

    def _plan_occurrence_searches(self, codes: np.ndarray, measure: int) -> SearchBatch:
        """Plan one search over all slots for each of `codes`. `measure` is `GRAPHS` or `COUNT`."""
        # Without parent domains, these measures read only the codes, so the other arrays can stay uninitialised.
        candidates = allocate_candidates(*codes.shape[:2])._replace(codes=codes)
        domains = create_domains(candidates, None, self._ranked_graph, measure)
        return plan_searches(candidates, domains, self._ranked_graph, measure, min_support=1)


def _resolve_options(graphs: Graphs, options: PatternOptions) -> PatternOptions:
    """Validate `options` for `graphs`, and return them with `support` and `edge_labels` resolved."""
    for name in ("min_length", "max_length"):
        value = getattr(options, name)
        if value:
            raise WarpmillError(f"{name} ({value}) applies to sequences; for graphs, use max_edges or max_vertices")
    is_collection = len(graphs) > 1
    support = options.support
    if support == "auto":
        support = "graphs" if is_collection else "mni"
    if isinstance(options.min_support, str) and support != "graphs":
        raise WarpmillError(
            f"min_support ({options.min_support}) is a percentage of the graphs, but support is {support!r}; "
            "specify an integer"
        )
    has_edge_labels = graphs.edge_labels is not None
    use_edge_labels = is_collection if options.edge_labels is None else options.edge_labels
    if options.edge_labels and not has_edge_labels:
        log.warning("%s: edge_labels is true, but no edge has a label", graphs.source)
    if has_edge_labels and not use_edge_labels:
        log.info("%s: edge labels are ignored; set edge_labels=true to use them", graphs.source)
    return options.model_copy(update={"support": support, "edge_labels": has_edge_labels and use_edge_labels})
