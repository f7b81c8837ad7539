import pytest

from warpmill.drivers.gpu.discovery import get_unsupported_reason

CUDA_12_ARCHITECTURES = (50, 60, 61, 70, 75, 90)
CUDA_13_ARCHITECTURES = (75, 90, 120)


@pytest.mark.parametrize(
    ("architecture", "supported_architectures", "expected_text"),
    [
        (61, CUDA_12_ARCHITECTURES, "6.1, and warpmill requires 7.0"),
        (70, CUDA_13_ARCHITECTURES, "warpmill[gpu-cuda12]"),
        (120, CUDA_12_ARCHITECTURES, "12.0, for which the installed CUDA cannot compile"),
    ],
)
def test_unsupported_gpu_is_rejected_with_its_reason(architecture, supported_architectures, expected_text):
    assert expected_text in get_unsupported_reason(architecture, supported_architectures)


def test_supported_gpu_is_accepted():
    assert get_unsupported_reason(70, CUDA_12_ARCHITECTURES) is None
