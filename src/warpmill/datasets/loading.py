"""Load a dataset from a file, a generator or a store, and record its origin."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from warpmill.core.collection import Collection, create_sequence_collection
from warpmill.core.dataset import Dataset, ReadBlock
from warpmill.core.read_options import ReadOptions
from warpmill.core.system import count_available_cores
from warpmill.datasets.options import DatasetOptions
from warpmill.datasets.reading import apply_read_options, read_records
from warpmill.formats.readers.dispatch import is_fastx_source
from warpmill.storage.collection_store import read_collection_store
from warpmill.storage.manifest import compute_content_digest
from warpmill.storage.read_store import write_read_store
from warpmill.storage.sources import compute_source_digest, list_members, read_store_type

_READS_PER_BLOCK = 1 << 15


def load_dataset(description: Mapping[str, object], *, expect_graphs: bool = False) -> Dataset:
    """Load the dataset of `description`, which is as for `list_dataset_files`.

    With `expect_graphs`, a table is read as an edge list.
    """
    options, regions = _parse_description(description)
    if options.path is None:
        from warpmill.datasets.generators import generate_records

        records = generate_records(options, _get_region_records(regions), count_available_cores(quota=True))
        records = apply_read_options(records, options)
        origin = _describe_generator(options, regions)
        return Dataset(records, {**origin, "sha256": records.compute_digest(), "records": len(records)})
    store_type = read_store_type(options.path)
    read_options = options.model_dump(include=set(ReadOptions.model_fields), exclude_defaults=True)
    if store_type == "collection" and not read_options:
        return read_collection_store(options.path)
    records = read_records(options.path, options, expect_graphs)
    digest = compute_content_digest(options.path) if store_type else compute_source_digest(options.path)
    origin = {"path": options.path, "sha256": digest, "records": len(records), **read_options}
    for key in ("labels", "trim_leader"):
        if key in read_options:
            origin[f"{key}_sha256"] = compute_source_digest(read_options[key])
    return Dataset(records, origin)


def store_reads(description: Mapping[str, object], path: Path) -> None:
    """Write the dataset of `description` as a read store. Unless it is sampled, it is never in memory as a whole."""
    options, regions = _parse_description(description)
    blocks: Iterable[ReadBlock]
    if options.path and not options.sample and is_fastx_source(options.path, options.format):
        origin = {"path": options.path, "sha256": compute_source_digest(options.path)}
        blocks = _read_blocks(options.path, options.full_titles)
    elif options.generate in ("reads", "dna") and not options.sample:
        from warpmill.datasets.generators import generate_chunks

        origin = _describe_generator(options, regions)
        blocks = map(_create_block, generate_chunks(options, _get_region_records(regions), 1))
    else:
        dataset = load_dataset(description)
        reads = dataset.get_collection("align", "sequences")
        origin = dataset.origin
        starts = range(0, len(reads), _READS_PER_BLOCK)
        blocks = (_create_block(reads.slice_records(start, start + _READS_PER_BLOCK)) for start in starts)
    write_read_store(path, blocks, origin)


def _parse_description(description: Mapping[str, object]) -> tuple[DatasetOptions, Dataset | None]:
    """Parse `description` into its options, and load its `regions` dataset if there is one."""
    regions_description = description.get("regions")
    if not isinstance(regions_description, Mapping):
        return DatasetOptions.parse_values(description), None
    regions = load_dataset(regions_description)
    return DatasetOptions.parse_values({**description, "regions": regions.origin["path"]}), regions


def _get_region_records(regions: Dataset | None) -> Collection | None:
    return regions.get_collection("generate reads", "sequences") if regions else None


def _describe_generator(options: DatasetOptions, regions: Dataset | None) -> dict:
    """Return the provenance of the dataset generated from `options` and `regions`."""
    origin = options.model_dump(exclude_defaults=True)
    origin |= {"path": f"generated {options.generate}", "seed": options.seed}
    if regions:
        origin["regions"] = regions.origin
    return origin


def _read_blocks(source: str, full_titles: bool) -> Iterator[ReadBlock]:
    """Yield the reads of `source` in blocks. A read without an id is named by its index."""
    from warpmill.formats.readers.fastx import read_sequence_blocks

    read_count = 0
    for path in list_members(source):
        for ids, sequences, qualities in read_sequence_blocks(path, full_titles=full_titles):
            read_ids = [read_id or str(index) for index, read_id in enumerate(ids, read_count)]
            reads = create_sequence_collection(sequences, read_ids, source, require_unique_ids=False)
            yield _create_block(reads, "".join(qualities).encode() if qualities else None)
            read_count += len(read_ids)


def _create_block(reads: Collection, qualities: bytes | None = None) -> ReadBlock:
    from warpmill.methods.align.checks import check_reads

    check_reads(reads)
    return ReadBlock(reads, np.frombuffer(qualities or bytes(len(reads.values)), np.uint8))
