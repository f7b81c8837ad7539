"""Records from Python objects."""

from types import MappingProxyType, SimpleNamespace

import networkx
import numpy as np
import pandas as pd
import pytest
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord

from tests.support.readers import DATES, RECTANGULAR_SERIES, list_samples
from warpmill import WarpmillError, consensus, dtw_matrix, nw_matrix
from warpmill.formats.readers.candidates import enumerate_candidate_rows
from warpmill.formats.readers.graph_objects import collect_graph_input
from warpmill.formats.readers.in_memory import collect_sequences, collect_series

# pandas exposes these as attributes if they are column names or index labels.
ATTRIBUTE_NAMES = ["fs", "dims", "coords", "nodes", "edges", "seq", "shape", "columns", "itertuples", "mask"]


@pytest.mark.parametrize("index", [DATES, DATES.to_period(), DATES.tz_localize("CET"), pd.RangeIndex(3, name="time")])
def test_frame_with_time_index_is_rejected(index):
    frame = pd.DataFrame(RECTANGULAR_SERIES.T, index)
    with pytest.raises(WarpmillError, match=r"the index contains times; pass frame\.T"):
        dtw_matrix(frame)
    assert (dtw_matrix(frame.T) == dtw_matrix(RECTANGULAR_SERIES)).all()


def test_label_column_of_frame_is_not_a_sample():
    series = collect_series(pd.DataFrame(RECTANGULAR_SERIES).assign(Class=[1, 2]), "query")
    assert list_samples(series) == RECTANGULAR_SERIES.tolist()
    assert series.labels == ["1", "2"]


@pytest.mark.parametrize("names", [["instances", "timepoints"], None])
def test_index_of_ids_and_times_is_read_as_long_table(names):
    frame = pd.DataFrame({"v": [1, 2, 4, 2, 3, 5.0]}, pd.MultiIndex.from_product([["a", "b"], [0, 1, 2]], names=names))
    for value in (frame, frame["v"], frame.iloc[[2, 0, 1, 5, 4, 3]]):
        series = collect_series(value, "query")
        assert series.ids == ["a", "b"]
        assert list_samples(series) == [[1, 2, 4], [2, 3, 5]]


def test_ambiguous_frame_error_names_the_function_that_takes_options():
    frame = pd.DataFrame({"ds": DATES, "y": [1.5, 3, 2]})
    with pytest.raises(WarpmillError, match=r"set series_in to columns.*warpmill\.read\(frame"):
        dtw_matrix(frame)


def test_rows_of_wide_frame_with_several_index_levels_are_series():
    frame = pd.DataFrame(np.eye(4), pd.MultiIndex.from_product([["a", "b"], [0, 1]]))
    assert list_samples(collect_series(frame, "query")) == np.eye(4).tolist()


def test_numbers_in_object_column_are_samples():
    frame = pd.DataFrame(RECTANGULAR_SERIES, columns=list("abc")).astype({"a": object})
    assert list_samples(collect_series(frame, "query")) == RECTANGULAR_SERIES.tolist()


def test_float32_frame_keeps_its_type():
    frame = pd.DataFrame(RECTANGULAR_SERIES, columns=list("abc"), dtype="float32")
    assert collect_series(frame, "query").values.dtype == np.float32


def test_frame_index_is_used_as_ids():
    frame = pd.DataFrame(RECTANGULAR_SERIES, [1, 0])
    results = consensus(frame, pd.Series(["a", "b"], frame.index))
    expected = dict(zip("ab", RECTANGULAR_SERIES.tolist(), strict=True))
    assert {result.cluster: result.series.tolist() for result in results} == expected


@pytest.mark.parametrize("mapping_type", [pd.DataFrame, dict, MappingProxyType])
def test_mapping_is_rejected_as_sequence_input(mapping_type):
    with pytest.raises(WarpmillError, match="expected a list of sequences"):
        nw_matrix(mapping_type({"name": ["a", "b"], "seq": ["ACGT", "ACGA"]}))


def test_column_names_do_not_change_how_series_are_collected():
    values = np.arange(2.0 * len(ATTRIBUTE_NAMES)).reshape(2, -1)
    frame = pd.DataFrame(values, columns=ATTRIBUTE_NAMES)
    assert list_samples(collect_series(frame, "query")) == values.tolist()
    assert list_samples(collect_series(frame.iloc[0], "query")) == values[:1].tolist()
    assert collect_series([frame, frame], "query", -1)[0].tolist() == values.tolist()


@pytest.mark.parametrize("collect_records", [collect_sequences, collect_graph_input])
def test_column_names_do_not_change_how_sequences_are_collected(collect_records):
    sequences = pd.Series("ACGT", ATTRIBUTE_NAMES)
    assert list(collect_records(sequences, "query")) == sequences.tolist()
    frame = sequences.to_frame().T
    with pytest.raises(WarpmillError, match="expected a list of sequences, found DataFrame"):
        collect_records(frame, "query")
    with pytest.raises(WarpmillError, match="must be a string, found DataFrame"):
        collect_records([frame], "query")


def test_index_labels_do_not_change_how_candidates_are_enumerated():
    row = ("read", "region", 0, 9)
    assert list(enumerate_candidate_rows(pd.Series([row], ["itertuples"]))) == [(0, row)]


@pytest.mark.parametrize("record", [SeqRecord(Seq("ACGT"), "a"), SimpleNamespace(seq="ACGT", id="a")])
def test_record_objects_provide_sequences_and_ids(record):
    sequences = collect_sequences([record], "query")
    assert list(sequences) == ["ACGT"]
    assert sequences.ids == ["a"]


def test_networkx_graphs_are_converted():
    graph = networkx.path_graph(3)
    assert collect_graph_input(graph, "graph").edges.tolist() == [[0, 1], [1, 2]]
    assert collect_graph_input([graph, graph], "graph").offsets.tolist() == [0, 3, 6]


@pytest.mark.parametrize("collect_records", [collect_series, collect_sequences, collect_graph_input])
def test_records_are_returned_unchanged(collect_records):
    series = collect_series(RECTANGULAR_SERIES, "query")
    graphs = collect_graph_input(networkx.path_graph(3), "graph")
    assert collect_records(series, "other") is series
    assert collect_records(graphs, "other") is graphs
