"""The options of generated datasets. This module is importable without NumPy."""

from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from warpmill.core.options import Integer, Number, Options

GeneratorKind = Literal["dna", "protein", "walk", "cbf", "reads", "graph"]
GENERATOR_KINDS = get_args(GeneratorKind)

_REQUIRED_OPTIONS = ("count", "length")
# The generators that accept each remaining option.
_KINDS_BY_OPTION = {
    "families": ("dna", "protein", "graph"),
    "divergence": ("dna", "protein", "reads"),
    "indels": ("dna", "protein", "reads"),
    "regions": ("reads",),
}
_MAX_VALUE_COUNT = 2**34


class GenerateOptions(Options):
    """The generator of a dataset and its parameters. `seed` also applies to sampling."""

    generate: GeneratorKind | None = Field(None, description="the kind of dataset to generate")
    count: Integer | None = Field(None, ge=1, le=2**30, description="the number of records, or of vertices in a graph")
    length: Integer | None = Field(
        None, ge=1, le=2**28, description="the record length; in a graph, the number of edges that each vertex adds"
    )
    seed: Integer = Field(0, ge=0, lt=2**64, description="the random seed for generation and sampling")
    families: Integer | None = Field(
        None,
        ge=1,
        description="the number of ancestors to mutate sequences from; in a graph, the number of labels (default: 4)",
    )
    divergence: Number | None = Field(
        None,
        ge=0,
        le=1,
        description="the fraction of symbols that are substituted (default: 0.05 in a family, 0.01 in a read)",
    )
    indels: Number | None = Field(
        None,
        ge=0,
        le=1,
        description="the fraction of symbols with a deletion or an insertion (default: 0.005 in a family, 0 in a read)",
    )
    regions: str | None = Field(
        None, description="the DNA to sample reads from (default: the output of dna with count 1 and length 10000)"
    )

    def list_input_files(self) -> list[str]:
        """Return the path of `regions`, if it is set."""
        return [self.regions] if self.regions else []

    @model_validator(mode="after")
    def _check_option_combination(self) -> Self:
        """Raise a ValueError if an option is missing, does not apply to `generate`, or exceeds the size limit."""
        for name in (*_REQUIRED_OPTIONS, *_KINDS_BY_OPTION):
            is_set = getattr(self, name) is not None
            if is_set and self.generate not in _KINDS_BY_OPTION.get(name, GENERATOR_KINDS):
                raise ValueError(f"{name} does not apply to {self.generate or 'a dataset that is not generated'}")
            if self.generate and not is_set and name in _REQUIRED_OPTIONS:
                raise ValueError(f"generate requires {name} (got generate={self.generate})")
        if self.generate in ("dna", "protein") and not self.families and (self.divergence or self.indels):
            raise ValueError(
                f"divergence and indels require families (got divergence={self.divergence}, indels={self.indels})"
            )
        if (self.count or 0) * (self.length or 0) > _MAX_VALUE_COUNT:
            raise ValueError(
                f"count * length exceeds the limit of {_MAX_VALUE_COUNT:,} "
                f"(got count={self.count}, length={self.length})"
            )
        return self
