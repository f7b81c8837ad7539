import pytest

from warpmill import WarpmillError, align_reads


def test_oversized_read_is_rejected():
    with pytest.raises(WarpmillError, match=r"maximum read length \(50,000\)"):
        align_reads(["A" * 50_001], ["A"])


def test_protein_region_is_rejected():
    with pytest.raises(WarpmillError, match="detected as protein"):
        align_reads(["A"], ["MEFPQLI" * 20])
