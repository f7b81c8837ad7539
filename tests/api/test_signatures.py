"""The keywords of the public functions match the options models, and are documented."""

import inspect
import re

import pytest

import warpmill
from warpmill.analysis.cluster_options import ClusterJobOptions
from warpmill.analysis.holdout_options import HoldoutOptions
from warpmill.analysis.options import ClassifyOptions, TreeOptions
from warpmill.core.options import DeviceOptions, MatrixOptions
from warpmill.core.read_options import ReadOptions
from warpmill.jobs.options import ConsensusJobOptions
from warpmill.methods.align.options import AlignOptions
from warpmill.methods.elastic.options import DtwOptions, ElasticOptions
from warpmill.methods.nw.options import NwOptions
from warpmill.methods.patterns.options import MatchOptions, PatternOptions
from warpmill.methods.subsequences.options import SearchOptions

REDUCTIONS = {*MatrixOptions.model_fields, "min_identity", "min_coverage", "details"}
INHERITED_OPTIONS = {"mode", "normalize", "znorm", "missing"}
PUBLIC_FUNCTIONS = [name for name in (*warpmill.__all__, "open") if name.islower()]


@pytest.mark.parametrize(
    ("name", "models", "omitted_options", "overridden_defaults"),
    [
        ("dtw_matrix", [DtwOptions, DeviceOptions], set(), set()),
        ("dtw_path", [DtwOptions, DeviceOptions], REDUCTIONS, set()),
        ("pairwise_distances", [ElasticOptions, DeviceOptions], set(), set()),
        ("elastic_path", [ElasticOptions, DeviceOptions], REDUCTIONS, set()),
        ("search_subsequences", [SearchOptions, DeviceOptions], set(), set()),
        ("nw_matrix", [NwOptions, DeviceOptions], set(), set()),
        ("find_hits", [NwOptions, DeviceOptions], {"details"}, set()),
        ("nw_alignment", [NwOptions, DeviceOptions], REDUCTIONS, {"measure"}),
        ("align_reads", [AlignOptions, DeviceOptions], {"read_group", "sort"}, set()),
        ("align_files", [AlignOptions, DeviceOptions], set(), set()),
        ("mine_patterns", [PatternOptions, DeviceOptions], set(), {"min_support"}),
        ("match_patterns", [MatchOptions, DeviceOptions], set(), set()),
        ("cluster", [ClusterJobOptions, DeviceOptions], set(), set()),
        ("split", [HoldoutOptions, DeviceOptions], set(), set()),
        ("classify", [ClassifyOptions], set(), set()),
        ("tree", [TreeOptions], set(), set()),
        ("consensus", [ConsensusJobOptions, DeviceOptions], REDUCTIONS, INHERITED_OPTIONS),
        ("read", [ReadOptions], set(), set()),
    ],
)
def test_every_option_is_a_keyword_with_the_default_of_its_model(name, models, omitted_options, overridden_defaults):
    parameters = inspect.signature(getattr(warpmill, name)).parameters
    fields = {key: field for model in models for key, field in model.model_fields.items()}
    assert fields.keys() - parameters.keys() == omitted_options & fields.keys()
    for key in fields.keys() - omitted_options - overridden_defaults:
        assert parameters[key].default == fields[key].default, key


@pytest.mark.parametrize("name", PUBLIC_FUNCTIONS)
def test_every_parameter_is_typed_and_documented(name):
    function = getattr(warpmill, name)
    signature = inspect.signature(function)
    section = inspect.getdoc(function).partition("Parameters\n----------\n")[2].partition("\n\n")[0]
    headings = re.findall(r"^(\w[^:\n]*)", section, re.MULTILINE)
    assert {word for heading in headings for word in re.findall(r"\w+", heading)} == set(signature.parameters)
    assert signature.return_annotation is not signature.empty
    for parameter in signature.parameters.values():
        assert parameter.annotation is not parameter.empty
        assert parameter.kind is not parameter.VAR_KEYWORD


def test_misspelt_keyword_raises_the_package_error_with_a_suggestion():
    with pytest.raises(warpmill.WarpmillError, match="unknown option 'widow'; did you mean 'window'"):
        warpmill.dtw_matrix([[1, 2]], widow=3)
