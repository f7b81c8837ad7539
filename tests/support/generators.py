"""Generate datasets from keyword options."""

from warpmill.datasets.generators import generate_records
from warpmill.methods.random.options import GenerateOptions

DEFAULT_SEED = 4


def generate_dataset(kind, count=50, length=30, *, regions=None, worker_count=1, chunk_value_count=1 << 20, **options):
    """Return the records of `kind`. `options` are further fields of GenerateOptions."""
    raw_options = {"generate": kind, "count": count, "length": length, "seed": DEFAULT_SEED, **options}
    parsed_options = GenerateOptions.parse_values(raw_options)
    return generate_records(parsed_options, regions, worker_count, chunk_value_count=chunk_value_count)
