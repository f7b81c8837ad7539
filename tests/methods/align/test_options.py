import pytest

from warpmill import WarpmillError
from warpmill.methods.align.options import AlignOptions


@pytest.mark.parametrize("scores", [{"mismatch": 0}, {"gap_open": 1}, {"gap_extend": 0}, {"match": 20}], ids=str)
def test_scores_without_statistics_require_disabling_max_evalue(scores):
    with pytest.raises(WarpmillError, match=r"max_evalue=0.01 cannot be applied.*set max_evalue to none"):
        AlignOptions.parse_values(scores)
    assert AlignOptions.parse_values({**scores, "max_evalue": None}).max_evalue is None


@pytest.mark.parametrize(("text", "expected"), [("none", None), ("None", None), ("1e-5", 1e-5)])
def test_max_evalue_is_parsed_from_text(text, expected):
    assert AlignOptions.parse_values({"max_evalue": text}).max_evalue == expected


@pytest.mark.parametrize("value", [0, -1, "nan", "off", False])
def test_invalid_max_evalue_is_rejected(value):
    with pytest.raises(WarpmillError, match="max_evalue"):
        AlignOptions.parse_values({"max_evalue": value})


@pytest.mark.parametrize(
    ("scores", "message"),
    [({"gap_open": 1, "gap_extend": 2}, "gap_open=1, gap_extend=2"), ({"mismatch": 4}, "match=1, mismatch=4")],
)
def test_inconsistent_scores_are_rejected(scores, message):
    with pytest.raises(WarpmillError, match=message):
        AlignOptions.parse_values(scores)
