"""Find which graphs of a collection contain each of a list of subgraph patterns.

A task is a range of graphs. It runs the search of the `GRAPHS` measure on each level of the trie of the patterns, so a
pattern is searched only in the graphs that contain its prefix.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from warpmill.core.errors import WarpmillError
from warpmill.core.graphs import Graphs, Labels
from warpmill.core.options import DeviceName
from warpmill.methods.patterns.candidates import allocate_candidates
from warpmill.methods.patterns.code_trie import CodeTrie, TrieLevel
from warpmill.methods.patterns.dfs_codes import FROM_LABEL, TO_LABEL
from warpmill.methods.patterns.domains import create_domains
from warpmill.methods.patterns.graph_index import RankedGraph, rank_graph
from warpmill.methods.patterns.miner import MiningTuning
from warpmill.methods.patterns.notation import UNDIRECTED_MARK
from warpmill.methods.patterns.options import MatchOptions
from warpmill.methods.patterns.plans import plan_searches
from warpmill.methods.patterns.search_batch import GRAPHS, SLOTS_PER_WORD
from warpmill.methods.patterns.subgraphs import SubgraphWorker

_SECONDS_PER_NODE_AND_VERTEX = {"cpu": 5e-9, "gpu": 1e-10}
_MAX_WORDS_PER_NODE = 1 << 10  # This bounds the graph count of a task if there are few patterns.
_BITS_PER_BYTE = 8


class SubgraphMatcher:
    """Find the DFS codes `patterns`, which come from `source`, in `graphs`."""

    def __init__(
        self, patterns: Sequence[str], source: str, graphs: Graphs, options: MatchOptions, tuning: MiningTuning
    ) -> None:
        trie = CodeTrie(patterns, source)
        _check_directions(trie, source, graphs)
        self.options = _resolve_options(trie, graphs, options)
        self.pattern_count = len(patterns)
        self._tuning = tuning
        vertex_label_names = [name for row in trie.rows for name in (row.from_label, row.to_label)]
        vertex_labels = _append_label_names(graphs.vertex_labels, vertex_label_names)
        # In this order, the edges of a range of graphs are consecutive.
        edge_order = np.argsort(graphs.edges[:, 0])
        edge_labels = None
        if self.options.edge_labels and graphs.edge_labels:
            edge_label_names = [row.edge_label for row in trie.rows]
            edge_labels = _append_label_names(graphs.edge_labels.select_items(edge_order), edge_label_names)
        self._graphs = replace(
            graphs, vertex_labels=vertex_labels, edges=graphs.edges[edge_order], edge_labels=edge_labels
        )
        self._edge_offsets = np.searchsorted(self._graphs.edges[:, 0], graphs.offsets)
        self.levels = trie.encode_levels(vertex_labels.names, edge_labels.names if edge_labels else None)
        self._node_count = sum(len(level.codes) for level in self.levels)

    def estimate_seconds(self, device: DeviceName) -> float:
        """Estimate the run time on `device` from the sizes of the trie and of the collection."""
        return self._node_count * len(self._graphs.vertex_ids) * _SECONDS_PER_NODE_AND_VERTEX[device]

    def list_tasks(self) -> list[range]:
        """Partition the graphs into ranges whose domains have about `work_items_per_task` words in all."""
        word_count = self._tuning.work_items_per_task // max(self._node_count, self.pattern_count, 1)
        task_size = SLOTS_PER_WORD * min(max(word_count, 1), _MAX_WORDS_PER_NODE)
        graph_indices = range(len(self._graphs))
        return [graph_indices[start : start + task_size] for start in graph_indices[::task_size]]

    def create_worker(self, device: DeviceName, thread_count: int) -> "SubgraphMatchWorker":
        """Return a worker for `device` and `thread_count`."""
        return SubgraphMatchWorker(self, device, thread_count)

    def rank_graphs(self, records: range) -> RankedGraph:
        """Return the search layout of the graphs at the indices `records`."""
        graphs = self._graphs
        offsets = graphs.offsets[records.start : records.stop + 1]
        vertex_slice = slice(offsets[0], offsets[-1])
        edge_slice = slice(self._edge_offsets[records.start], self._edge_offsets[records.stop])
        edge_labels = graphs.edge_labels
        task_graphs = replace(
            graphs,
            offsets=offsets - offsets[0],
            vertex_ids=graphs.vertex_ids[vertex_slice],
            vertex_labels=graphs.vertex_labels._replace(codes=graphs.vertex_labels.codes[vertex_slice]),
            edges=graphs.edges[edge_slice] - int(offsets[0]),
            edge_labels=edge_labels and edge_labels._replace(codes=edge_labels.codes[edge_slice]),
            ids=graphs.ids[records.start : records.stop],
            labels=None,
        )
        return rank_graph(task_graphs, np.zeros(len(records), np.int32), 1, self._tuning.hub_degree)


class SubgraphMatchWorker:
    """Run the tasks of `matcher` on `device`, with `thread_count` threads."""

    def __init__(self, matcher: SubgraphMatcher, device: DeviceName, thread_count: int) -> None:
        self._matcher = matcher
        self._device = device
        self._thread_count = thread_count
        self._active_workers: set[SubgraphWorker] = set()
        self._is_cancelled = False

    def run_task(self, records: range) -> np.ndarray:
        """Return the packed bits of (pattern, graph) for the graphs at the indices `records`."""
        graph = self._matcher.rank_graphs(records)
        byte_count = -(-len(records) // _BITS_PER_BYTE)
        packed_matches = np.zeros((self._matcher.pattern_count, byte_count), np.uint8)
        worker = SubgraphWorker(graph, 1, self._device, self._thread_count)
        self._active_workers.add(worker)
        domains = None
        for level in self._matcher.levels:
            candidates = allocate_candidates(*level.codes.shape[:2])._replace(codes=level.codes, parents=level.parents)
            domains = create_domains(candidates, domains, graph, GRAPHS)
            # A search requires data vertices with each of its labels.
            domains.words.reshape(len(level.codes), -1)[_mask_absent_labels(level, graph)] = 0
            batch = plan_searches(candidates, domains, graph, GRAPHS, min_support=1)
            words = worker(batch, None) if len(batch.headers) and not self._is_cancelled else None
            if words is None:
                break
            domains = domains._replace(words=words)
            node_bytes = words.view(np.uint8).reshape(len(level.codes), -1)
            packed_matches[level.pattern_indices] = node_bytes[level.pattern_nodes, :byte_count]
        self._active_workers.remove(worker)
        return packed_matches

    def cancel(self) -> None:
        """Stop the running tasks and all later ones."""
        self._is_cancelled = True
        for worker in list(self._active_workers):
            worker.cancel()


def _mask_absent_labels(level: TrieLevel, graph: RankedGraph) -> np.ndarray:
    """Return the mask of the nodes of `level` whose last edge has a vertex label that `graph` lacks."""
    vertex_counts = np.diff(graph.label_offsets)
    return (vertex_counts[level.codes[:, -1, [FROM_LABEL, TO_LABEL]]] == 0).any(axis=1)


def _append_label_names(labels: Labels, names: list[str]) -> Labels:
    """Return `labels` with those of `names` that it lacks. The names of the result are not sorted."""
    return labels._replace(names=list(dict.fromkeys([*labels.names, *names])))


def _check_directions(trie: CodeTrie, source: str, graphs: Graphs) -> None:
    """Reject the patterns of `trie`, from `source`, unless all are directed exactly if `graphs` are."""
    if all((row.mark != UNDIRECTED_MARK) == graphs.directed for row in trie.rows):
        return
    if graphs.directed:
        raise WarpmillError(f"{graphs.source} is directed, but {source} has undirected patterns; set directed to false")
    raise WarpmillError(f"{graphs.source} is undirected, but {source} has directed patterns; set directed to true")


def _resolve_options(trie: CodeTrie, graphs: Graphs, options: MatchOptions) -> MatchOptions:
    """Validate `options` for `graphs`, and resolve `edge_labels` to whether a pattern of `trie` has one."""
    if options.both_strands or options.alphabet != "auto":
        raise WarpmillError(f"both_strands and alphabet apply to sequences, but {graphs.source} contains graphs")
    has_edge_labels = any(row.edge_label for row in trie.rows)
    use_edge_labels = has_edge_labels if options.edge_labels is None else options.edge_labels
    if use_edge_labels and has_edge_labels and not graphs.edge_labels:
        raise WarpmillError(
            f"{graphs.source}: the patterns have edge labels, but no edge does; set edge_labels to false"
        )
    is_partly_labelled = graphs.edge_labels and "" in graphs.edge_labels.names
    if options.edge_labels is None and trie.rows and not has_edge_labels and is_partly_labelled:
        raise WarpmillError(
            f"{graphs.source}: only some edges have labels, and the patterns have none; set edge_labels to true to "
            "match only unlabelled edges, or to false to match all"
        )
    return options.model_copy(update={"edge_labels": use_edge_labels})
