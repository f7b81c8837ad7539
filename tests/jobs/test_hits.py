"""Hit details and `min_coverage` through each interface, their exports, and resuming."""

import logging
import re
from pathlib import Path

import numpy as np
import pandas
import pytest

import warpmill
from tests.reference.nw import reverse_complement
from tests.support.similar_sequences import generate_random_sequence, mutate_sequence
from tests.support.tiles import compute_tiled_matrix
from tests.support.workflows import run_plan
from warpmill import WarpmillError, find_hits, nw_matrix
from warpmill.execution.options import RunOptions, Shard
from warpmill.jobs.hits import SequenceMatrixJob
from warpmill.jobs.request import InputSource, JobRequest
from warpmill.jobs.runner import run_job
from warpmill.storage.workspace import Workspace

GENE = generate_random_sequence(np.random.default_rng(5), 120)
# Bases 20 to 90 of the gene, without base 40, and with an N in place of base 70.
READ = GENE[20:40] + GENE[41:70] + "N" + GENE[71:90]


def generate_fragments(seed, record_count):
    """Return variants of `GENE`, in which the shorter fragments have fewer edits, and some are equal."""
    rng = np.random.default_rng(seed)
    lengths = rng.choice([40, 70, 70, 90, 120], record_count, p=[0.1, 0.4, 0.3, 0.1, 0.1])
    starts = rng.integers(len(GENE) - lengths + 1)
    fragments = [GENE[start : start + length] for start, length in zip(starts, lengths, strict=True)]
    fragments = [mutate_sequence(rng, fragment, max(len(fragment) - 70, 0) // 6) for fragment in fragments]
    return [GENE, *fragments[1:], fragments[1], GENE[:40] + "N" * 30 + GENE[70:]]


def write_fasta(path, sequences):
    Path(path).write_text("".join(f">{name}\n{sequence}\n" for name, sequence in sequences.items()))


@pytest.fixture
def search_command(run_cli):
    write_fasta("reads.fa", {"forward": READ, "reversed": reverse_complement(READ), "empty": "NN"})
    write_fasta("genes.fa", {"other": "A" * 100, "=gene": GENE})
    return "nw reads.fa genes.fa --neighbors 1"


def test_table_has_the_ranges_on_forward_strands_and_the_labels(device):
    hits = find_hits([READ, reverse_complement(READ)], ["A" * 100, GENE], reference_labels=["x", "y"], device=device)
    expected = {
        **{"reference": "1", "identity": 68 / 69, "query_start": 0, "query_end": 69},
        **{"reference_start": 20, "reference_end": 90, "matches": 68, "mismatches": 0, "gaps": 1, "columns": 69},
        **{"query_coverage": 1, "reference_coverage": 70 / 120, "distance": 1 / 69, "reference_label": "y"},
    }
    assert hits[list(expected)].to_dict("records") == [expected, expected]
    assert hits["strand"].tolist() == ["+", "-"]
    assert hits["cigar"].str.fullmatch(r"\d\dM1D\d\dM").all()
    assert hits.attrs["warpmill"]["options"]["both_strands"] is True


@pytest.mark.parametrize("is_symmetric", [False, True])
@pytest.mark.parametrize("selection", [{"neighbors": 1}, {"neighbors": 4}, {"min_identity": 0.9}])
def test_min_coverage_applies_before_the_selection(device, is_symmetric, selection):
    references = generate_fragments(0, 50)
    collections = [references] if is_symmetric else [generate_fragments(1, 8), references]
    options = {"measure": "identity", "both_strands": False, "device": device}
    hits = find_hits(*collections, neighbors=len(references), **options)
    hits = hits[hits[["query_coverage", "reference_coverage"]].min(axis=1) >= 0.9]
    hits = hits.astype({"query": int, "reference": int})
    if "neighbors" in selection:
        hits = hits.groupby("query").head(selection["neighbors"])
        hits["rank"] = hits.groupby("query").cumcount() + 1
    else:
        hits = hits[(hits["identity"] >= 0.9) & ((hits["query"] < hits["reference"]) | (not is_symmetric))]
        hits = hits.sort_values(["query", "reference"]).drop(columns="rank")
    options |= {"min_coverage": 0.9, "tile_size": 16, **selection}
    actual = compute_tiled_matrix("nw", *collections, details=True, **options)
    pandas.testing.assert_frame_equal(actual.astype({"query": int, "reference": int}), hits.reset_index(drop=True))
    arrays = compute_tiled_matrix("nw", *collections, **options)
    references = arrays.index if "neighbors" in selection else arrays.reference
    assert references[references >= 0].tolist() == hits["reference"].tolist()
    assert arrays.value[references >= 0].tolist() == hits["identity"].tolist()


def test_query_without_a_covering_hit_is_unclassified(tmp_path):
    options = {"neighbors": 2, "min_coverage": 0.9, "query_labels": ["a", "a"], "reference_labels": ["b", "a"]}
    for destination in ({"labelled": True}, {"output": tmp_path / "hits.zarr"}):
        dataset = nw_matrix([GENE, GENE[:20]], [READ, GENE], details=True, **options, **destination)
        assert dataset["neighbor_index"].values.tolist() == [[1, -1], [-1, -1]]
        assert dataset["hit_cigar"].values.tolist() == ["120M"]
        assert warpmill.classify(dataset)["predicted_label"].isna().tolist() == [False, True]


@pytest.mark.parametrize("options", [{"neighbors": 1}, {"min_identity": 0.99}])
def test_search_without_hits_returns_an_empty_table(options, tmp_path):
    hits = find_hits([GENE], **options)
    assert hits.empty
    pandas.testing.assert_frame_equal(find_hits([GENE], output=tmp_path / "hits.zarr", **options), hits)


def test_blast_and_paf_coordinates_follow_their_conventions(run_cli, search_command):
    assert "both_strands: true" in run_cli(f"{search_command} -o hits.b6")
    assert Path("hits.b6").read_text().splitlines() == [
        "forward\t=gene\t98.551\t70\t0\t1\t1\t69\t21\t90\t-1\t0",
        "reversed\t=gene\t98.551\t70\t0\t1\t1\t69\t90\t21\t-1\t0",
    ]
    run_cli(f"{search_command} --both-strands -o hits.paf")
    assert [line.split("\t")[:-1] for line in Path("hits.paf").read_text().splitlines()] == [
        f"{name} 69 0 69 {strand} =gene 120 20 90 68 69 255 NM:i:2".split()
        for name, strand in (("forward", "+"), ("reversed", "-"))
    ]


def test_command_export_config_and_python_give_equal_tables(run_cli, search_command):
    run_cli(f"{search_command} --details -o hits.zarr")
    datasets = {name: {"path": f"{name}.fa"} for name in ("reads", "genes")}
    analysis = {"kind": "nw", "query": "reads", "reference": "genes", "neighbors": 1, "details": True}
    extensions = ["tsv", "csv", "parquet", "b6", "paf"]
    run_plan({"datasets": datasets, "analyses": {"hits": {**analysis, "export": extensions}}})
    for extension in extensions:
        run_cli(f"export hits.zarr -o hits.{extension}")
        assert Path(f"hits.{extension}").read_bytes() == Path(f"results/hits/matrix.{extension}").read_bytes()
    expected = find_hits(warpmill.read("reads.fa"), warpmill.read("genes.fa"))
    pandas.testing.assert_frame_equal(pandas.read_parquet("hits.parquet"), expected)
    expected["reference"] = expected["reference"].replace("=gene", "'=gene")
    actual = pandas.read_csv("hits.tsv", sep="\t", keep_default_na=False)
    pandas.testing.assert_frame_equal(actual, expected, check_dtype=False)


def test_options_without_a_selection_or_details_are_rejected(run_cli, search_command):
    for options in ({"details": True}, {"min_coverage": 0.5}):
        with pytest.raises(WarpmillError, match="requires neighbors, threshold or min_identity"):
            nw_matrix([GENE], **options)
    run_cli(f"{search_command} -o hits.zarr")
    assert ".paf requires kind nw with details" in run_cli("export hits.zarr -o hits.paf", status=1)


def test_run_reuses_the_checkpoints_of_tiles_and_hits(tmp_path, caplog):
    fasta_path = tmp_path / "genes.fa"
    write_fasta(fasta_path, dict(enumerate(generate_fragments(2, 10))))
    options = {"neighbors": 2, "min_coverage": 0.9, "details": True}
    store_path = tmp_path / "hits.zarr"
    inputs = {"query": InputSource(str(fasta_path))}
    request = JobRequest("nw", options, inputs, {"matrix": str(store_path)})
    run_options = RunOptions(tile_size=4, max_block_hits=4)
    run_job(request, run_options._replace(shard=Shard(0, 2)))

    workspace = Workspace(str(store_path))
    job = SequenceMatrixJob(request, request.parse_options(), run_options)
    with workspace.acquire_lock():
        job.compute_checkpoints(workspace)
    hit_keys = sorted(key for key in workspace.list_checkpoints() if key.startswith("hits-"))
    assert len(hit_keys) == 6
    Path(workspace.get_checkpoint_location(hit_keys[0])).write_bytes(b"corrupt")
    expected = find_hits(warpmill.read(fasta_path), neighbors=2, min_coverage=0.9)
    assert len(expected) < 24
    with caplog.at_level(logging.INFO, "warpmill"):
        run_job(request, run_options)
    assert int(re.search(r"traced (\d+) hit", caplog.text)[1]) <= 4
    assert "computed" not in caplog.text

    # The second run extracts its tiles from a store with missing neighbours.
    actual = find_hits(warpmill.read(fasta_path), neighbors=2, min_coverage=0.9, output=store_path)
    pandas.testing.assert_frame_equal(actual, expected)
    unfiltered_hits = find_hits(warpmill.read(fasta_path), neighbors=2, output=store_path)
    assert len(unfiltered_hits) == 24
