"""The compiler options and the cubin cache. These tests require NVRTC, but no GPU."""

import subprocess
import sys

import pytest

from warpmill.drivers.gpu.build import build_cubin, compile_source

pytest.importorskip("cuda.core")

SOURCE = '#include "constant.cuh"\nextern "C" __global__ void store_constant(int* output) { *output = CONSTANT; }\n'


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("CUPY_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "warpmill"


@pytest.fixture
def header_directory(tmp_path):
    """Return a directory with `constant.cuh`, whose name has characters that a compiler option could misparse."""
    directory = tmp_path / "headers, é"
    directory.mkdir()
    (directory / "constant.cuh").write_text("constexpr int CONSTANT = 1;\n")
    return directory


def compile_expression(expression):
    """Return the cubin of a kernel that evaluates `expression` of the float array `x`."""
    return compile_source(f'extern "C" __global__ void evaluate(float* x) {{ x[0] = {expression}; }}', 90)


def test_cache_miss_writes_only_the_cubin(cache_directory, header_directory):
    cubin_path = build_cubin(SOURCE, 90, header_directory)
    assert list(cache_directory.iterdir()) == [cubin_path]
    assert cubin_path.read_bytes() == compile_source(SOURCE, 90, header_directory)


def test_truncated_cubin_is_compiled_again(cache_directory, header_directory):
    cubin_path = build_cubin(SOURCE, 90, header_directory)
    cubin = cubin_path.read_bytes()
    for corrupt_cubin in (b"", cubin[:-1], bytes(len(cubin))):
        cubin_path.write_bytes(corrupt_cubin)
        assert build_cubin(SOURCE, 90, header_directory).read_bytes() == cubin


def test_unwritable_cache_is_replaced_by_a_temporary_one(header_directory, monkeypatch):
    monkeypatch.setenv("CUPY_CACHE_DIR", "/dev/null/cache")
    assert build_cubin(SOURCE, 90, header_directory).read_bytes().startswith(b"\x7fELF")


def test_cache_hit_does_not_import_the_compiler(cache_directory, header_directory):
    cubin_path = build_cubin(SOURCE, 90, header_directory)
    script = (
        "import pathlib, sys\n"
        "from warpmill.drivers.gpu.build import build_cubin\n"
        "print(build_cubin(sys.argv[1], 90, pathlib.Path(sys.argv[2])).name, 'cuda.core' in sys.modules)\n"
    )
    output = subprocess.check_output([sys.executable, "-c", script, SOURCE, header_directory], text=True)
    assert output.split() == [cubin_path.name, "False"]


def test_cache_key_depends_on_source_architecture_and_headers(cache_directory, header_directory):
    cubin_paths = [
        build_cubin(SOURCE, 90, header_directory),
        build_cubin(SOURCE, 75, header_directory),
        build_cubin(SOURCE.replace("= CONSTANT", "= -CONSTANT"), 90, header_directory),
    ]
    (header_directory / "constant.cuh").write_text("constexpr int CONSTANT = 2;\n")
    cubin_paths.append(build_cubin(SOURCE, 90, header_directory))
    assert len({path.read_bytes() for path in cubin_paths}) == len(cubin_paths)


def test_compilation_error_includes_log_and_is_not_cached(cache_directory, header_directory):
    with pytest.raises(RuntimeError, match='identifier "UNDEFINED" is undefined'):
        build_cubin(SOURCE.replace("= CONSTANT", "= UNDEFINED"), 90, header_directory)
    assert not cache_directory.exists()


def test_header_in_working_directory_is_ignored(header_directory, tmp_path, monkeypatch):
    (tmp_path / "constant.cuh").write_text("#error the wrong header was included\n")
    monkeypatch.chdir(tmp_path)
    assert compile_source(SOURCE, 90, header_directory).startswith(b"\x7fELF")


def test_multiplication_and_addition_are_not_fused():
    assert compile_expression("x[1] * x[2] + x[3]") != compile_expression("fmaf(x[1], x[2], x[3])")


def test_denormal_numbers_are_not_flushed():
    source = """extern "C" __global__ void square_value(float* x) {
      float value = x[1];
      %s
      x[0] = value;
    }"""
    actual = compile_source(source % "value *= value;", 90)
    assert actual == compile_source(source % 'asm("mul.rn.f32 %0, %0, %0;" : "+f"(value));', 90)
    assert actual != compile_source(source % 'asm("mul.rn.ftz.f32 %0, %0, %0;" : "+f"(value));', 90)
