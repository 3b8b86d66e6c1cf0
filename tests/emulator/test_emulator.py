"""The emulator must catch planted bugs and pass correct code.

Nothing here calls `install()`, so real CuPy can be used in the same process.
"""

import platform
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.emulator import CompileError, KernelError, StrictnessError, configure, counters, cupy

SAMPLES = cupy.RawModule(
    code=(Path(__file__).parent / "samples.cu").read_text(), options=("--fmad=false",)
)
LINE = np.dtype([("x", "u8"), ("slope", "f8"), ("n", "i4")], align=True)
POINT = np.dtype([("y", "f8"), ("row", "i4")], align=True)
BINS = np.random.default_rng(0).integers(16, size=256, dtype=np.uint8)
i32 = np.int32


@pytest.fixture(params=[False, True], ids=["fast", "checked"])
def either_mode(request):
    with configure(check_races=request.param):
        yield


@pytest.fixture
def race_checker():
    with configure(check_races=True):
        yield


def launch(name, blocks, threads, *args, **keywords):
    SAMPLES.get_function(name)((blocks,), (threads,), args, **keywords)


def scan_is_right(bug):
    values = np.arange(256).reshape(2, 128)
    scanned = cupy.asarray(values)
    launch("scan_twice", 2, 128, scanned, i32(bug))
    return np.array_equal(scanned.get(), values.cumsum(axis=1).cumsum(axis=1))


def histogram(bug):
    counts = cupy.zeros(16, i32)
    launch("histogram", 4, 64, cupy.asarray(BINS), counts, i32(bug))
    return counts.get()


def plot(line, offset=None):
    points = cupy.empty(32 * POINT.itemsize, np.uint8)
    launch("plot", 1, 32, i32(0), line, offset, points)
    return points.get().view(POINT)


@pytest.mark.usefixtures("either_mode")
class TestCorrectKernels:
    def test_shuffles_and_barriers(self):
        assert scan_is_right(0)

    def test_atomics(self):
        assert_array_equal(histogram(0), np.bincount(BINS))

    def test_barrier_orders_global_memory(self):
        values = cupy.full(33, 7, i32)
        launch("replace_first", 1, 32, values, i32(0))
        assert values.get().tolist() == [-1] + [7] * 32

    @pytest.mark.parametrize("n", [1, 45, 1024])
    def test_dynamic_shared_memory(self, n):
        values = cupy.arange(n, dtype=float)
        launch("reverse", 1, n, values, shared_mem=8 * n)
        assert_array_equal(values.get(), np.arange(n)[::-1])

    def test_ballot_and_butterfly(self):
        values = np.random.default_rng(0).normal(size=(2, 32))
        highest, positive = cupy.empty(64), cupy.empty(64, np.uint32)
        launch("warp_summary", 1, 64, cupy.asarray(values), highest, positive)
        assert_array_equal(highest.get(), values.max(axis=1).repeat(32))
        assert_array_equal(positive.get(), ((values > 0) @ (1 << np.arange(32))).repeat(32))

    def test_conversions_round_and_saturate(self):
        nearest, up = cupy.empty(5, np.int64), cupy.empty(5, np.int64)
        launch("round_values", 1, 5, cupy.asarray([0.5, 1.5, -2.5, 1e30, np.nan]), nearest, up)
        assert nearest.get().tolist() == [0, 2, -2, 2**63 - 1, -(2**63)]
        assert up.get().tolist() == [1, 2, -2, 2**63 - 1, -(2**63)]

    def test_structs_and_null_pointers(self):
        x = cupy.arange(32.0)
        line = np.array([(x.data.ptr, 2.0, 32)], LINE)
        assert_array_equal(plot(line)["y"], 2 * np.arange(32))
        assert_array_equal(plot(line, cupy.ones(1))["y"], 2 * np.arange(32) + 1)


@pytest.mark.usefixtures("either_mode")
class TestFaults:
    @pytest.mark.parametrize(
        ("bug", "threads", "message"),
        [
            (1, 64, "divergent barrier"),
            (2, 64, "divergent barrier"),
            (3, 64, "absent lanes"),
            (0, 48, "absent lanes"),
        ],
    )
    def test_divergence(self, bug, threads, message):
        with pytest.raises(KernelError, match=message):
            launch("diverge", 1, threads, i32(bug))
        launch("diverge", 1, 64, i32(0))

    def test_overrun_of_an_array(self):
        with pytest.raises(KernelError, match=r"out of bounds.*byte 12 of 12 in global"):
            launch("store", 1, 1, cupy.zeros(3, i32), i32(3))

    def test_overrun_of_dynamic_shared_memory(self):
        with pytest.raises(KernelError, match=r"out of bounds.*shared"):
            launch("reverse", 1, 32, cupy.zeros(32), shared_mem=8 * 31)

    def test_overrun_of_static_shared_memory(self):
        with pytest.raises(KernelError, match=r"out of bounds.*index 4"):
            launch("store_shared", 1, 1, cupy.zeros(1, i32), i32(4))

    def test_null_pointer(self):
        with pytest.raises(KernelError, match="in no array"):
            launch("store", 1, 1, None, i32(0))

    def test_oversized_shift(self):
        with pytest.raises(KernelError, match="shift by 32"):
            launch("shift_and_divide", 1, 1, cupy.zeros(1, i32), i32(32), i32(1))

    @pytest.mark.skipif(platform.machine() != "x86_64", reason="other processors do not trap it")
    def test_division_by_zero(self):
        with pytest.raises(KernelError, match="division by zero"):
            launch("shift_and_divide", 1, 1, cupy.zeros(1, i32), i32(1), i32(0))


@pytest.mark.usefixtures("race_checker")
class TestRaceChecker:
    @pytest.mark.parametrize("seed", range(4))
    @pytest.mark.parametrize("bug", [1, 2])
    def test_missing_barrier(self, bug, seed):
        with configure(seed=seed), pytest.raises(KernelError, match=r"race|uninitialised"):
            scan_is_right(bug)

    @pytest.mark.parametrize(
        ("bug", "message"),
        [
            (1, "uninitialised shared memory"),
            (2, "race: read.*against write.*shared memory"),
            (3, "race: .*atomic.*shared memory"),
            (4, "race: read.*against write.*global memory"),
        ],
    )
    def test_histogram_bugs(self, bug, message):
        with pytest.raises(KernelError, match=message):
            histogram(bug)

    @pytest.mark.parametrize("seed", range(4))
    def test_warp_operation_is_no_memory_barrier(self, seed):
        with configure(seed=seed), pytest.raises(KernelError, match=r"race: write.*against read"):
            launch("replace_first", 1, 32, cupy.zeros(33, i32), i32(1))

    def test_launches_are_ordered_but_blocks_are_not(self):
        values = cupy.zeros(1, i32)
        launch("store", 1, 1, values, i32(0))
        launch("store", 1, 1, values, i32(0))
        with pytest.raises(KernelError, match=r"race: write.*against write"):
            launch("store", 2, 1, values, i32(0))

    def test_struct_stored_from_a_call(self):
        x, point = cupy.zeros(32), cupy.empty(POINT.itemsize, np.uint8)
        with pytest.raises(KernelError, match=r"race: write.*against write"):
            launch("plot_in_one_place", 1, 32, np.array([(x.data.ptr, 2.0, 32)], LINE), point)

    def test_underrun(self):
        with pytest.raises(KernelError, match=r"out of bounds.*byte -4"):
            launch("store", 1, 1, cupy.zeros(3, i32), i32(-1))

    def test_misaligned_view(self):
        with pytest.raises(KernelError, match="misaligned"):
            launch("store", 1, 1, cupy.zeros(8, np.uint8)[1:5].view(i32), i32(0))

    def test_pointer_that_outlives_its_array(self):
        line = np.array([(cupy.zeros(32).data.ptr, 2.0, 32)], LINE)
        with pytest.raises(KernelError, match="use after free"):
            plot(line)


class TestWithoutRaceChecker:
    @pytest.fixture(autouse=True)
    def fast_mode(self):
        with configure(seed=0, check_races=False):
            yield

    @pytest.mark.parametrize("bug", [1, 2])
    def test_shuffled_order_exposes_a_missing_barrier(self, bug):
        assert not all(scan_is_right(bug) for _ in range(4))

    def test_junk_exposes_uninitialised_shared_memory(self):
        assert not np.array_equal(histogram(1), np.bincount(BINS))

    def test_seed_fixes_the_order_of_blocks_and_threads(self):
        def tickets(seed):
            result = cupy.empty((12, 64), np.uint32)
            kernel = SAMPLES.get_function("take_tickets")
            with configure(seed=seed):
                kernel((4, 3), (64,), (cupy.zeros(1, np.uint32), result))
            return result.get()

        first, other = tickets(1), tickets(2)
        assert_array_equal(np.sort(first, axis=None), np.arange(12 * 64))
        assert_array_equal(first, tickets(1))
        assert not np.array_equal(first // 64, other // 64)
        assert not np.array_equal(first % 32, other % 32)


class TestLaunchChecks:
    @pytest.mark.parametrize(
        "arguments",
        [
            pytest.param(lambda a: (a,), id="count"),
            pytest.param(lambda a: (a, 0), id="width"),
            pytest.param(lambda a: (a, np.float32(0)), id="scalar dtype"),
            pytest.param(lambda a: (a.view(np.uint32), i32(0)), id="array dtype"),
            pytest.param(lambda a: (a, a[0]), id="pointer for scalar"),
            pytest.param(lambda a: (a.data.ptr, i32(0)), id="scalar for pointer"),
            pytest.param(lambda a: (a[::2], i32(0)), id="strided"),
            pytest.param(lambda a: (a.get(), i32(0)), id="host array"),
        ],
    )
    def test_wrong_arguments(self, arguments):
        with pytest.raises(StrictnessError, match="argument"):
            launch("store", 1, 1, *arguments(cupy.zeros(4, i32)))

    def test_struct_without_its_padding(self):
        with pytest.raises(StrictnessError, match="24 bytes"):
            plot(np.zeros(1, "u8,f8,i4"))

    @pytest.mark.parametrize(
        ("grid", "block"), [((0,), (32,)), ((1, 65_536), (32,)), ((1,), (1056,)), ((1,), (32, 2))]
    )
    def test_wrong_dimensions(self, grid, block):
        with pytest.raises(StrictnessError, match="is not between"):
            SAMPLES.get_function("diverge")(grid, block, (i32(0),))

    def test_launch_bounds(self):
        with pytest.raises(StrictnessError, match="128"):
            launch("scan_twice", 1, 256, cupy.zeros(256, np.int64), i32(0))

    def test_large_shared_memory_needs_opting_in(self):
        kernel, args = SAMPLES.get_function("reverse"), (cupy.zeros(1),)
        with pytest.raises(StrictnessError, match="shared memory"):
            kernel((1,), (1,), args, shared_mem=50_000)
        kernel.max_dynamic_shared_size_bytes = 50_000
        kernel((1,), (1,), args, shared_mem=50_000)
        with pytest.raises(StrictnessError, match="shared memory"):
            kernel.max_dynamic_shared_size_bytes = 70_000


class TestCompiler:
    @pytest.mark.parametrize(
        "code", ["#include <stdint.h>", "__device__ void f(long long* p) { atomicAdd(p, 1LL); }"]
    )
    def test_refuses_what_nvrtc_lacks(self, code):
        with pytest.raises(CompileError):
            cupy.RawModule(code=code).compile()

    def test_changed_header_is_rebuilt(self, tmp_path, monkeypatch):
        code = '#include "a.cuh"\nextern "C" __global__ void put(int* out) { *out = A + B; }'
        out = cupy.zeros(1, i32)
        monkeypatch.setattr("tests.emulator.compiler.CACHE", tmp_path)
        for value in (1, 2):
            (tmp_path / "a.cuh").write_text(f"#define A {value}\n")
            module = cupy.RawModule(code=code, options=(f"-I{tmp_path}", "-DB=10"))
            module.get_function("put")((1,), (1,), (out,))
            assert out.item() == value + 10


class TestStandIn:
    @pytest.mark.parametrize(
        "expression",
        [
            lambda xp, a: (np.int64(3) * a[:, None, 1:] - 1) // 2 % 5 << 1,
            lambda xp, a: xp.where(a > 4, abs(-a), 0.5),
            lambda xp, a: a.T.reshape(-1)[xp.asarray([3, -1])],
            lambda xp, a: a[a % 2 == 0],
            lambda xp, a: xp.cumsum(a.astype(i32).sum(axis=0)),
            lambda xp, a: xp.sort(-a, axis=0),
            lambda xp, a: xp.unique(a.ravel() // 5, return_inverse=True)[1],
            lambda xp, a: xp.concatenate([xp.flatnonzero(a), a[0, :0], a.max(axis=1)]),
        ],
    )
    def test_agrees_with_numpy(self, expression):
        host = np.arange(12).reshape(3, 4)
        result = expression(cupy, cupy.asarray(host))
        assert_array_equal(result.get(), expression(np, host), strict=True)

    @pytest.mark.parametrize(
        ("misuse", "error"),
        [
            (lambda a: a + np.ones(3), StrictnessError),
            (lambda a: np.ones(3) + a, StrictnessError),
            (lambda a: a.__setitem__(slice(None), np.ones(3)), StrictnessError),
            (lambda a: a.__setitem__(cupy.asarray([0, 1, -3]), a), StrictnessError),
            (lambda a: a.sum(), StrictnessError),
            (lambda a: cupy.cumsum(a), StrictnessError),
            (lambda a: (a / 0).astype(i32), StrictnessError),
            (lambda a: a[cupy.asarray([3])], IndexError),
            (lambda a: np.asarray(a), TypeError),
            (lambda a: range(a.astype(int)[0]), TypeError),
            (lambda a: cupy.argsort(a, stable=True), TypeError),
            (lambda a: cupy.insert, AttributeError),
        ],
    )
    def test_refuses(self, misuse, error):
        with pytest.raises(error):
            misuse(cupy.ones(3))

    def test_views_share_memory_and_keep_it_alive(self):
        whole = cupy.zeros(4, i32)
        tail = whole[2:]
        assert tail.data.ptr == whole.data.ptr + 8
        whole[cupy.asarray([3, 2])] += cupy.asarray([5, 6], i32)
        del whole
        assert tail.get().tolist() == [6, 5]

    def test_asarray(self):
        array = cupy.asarray(np.asfortranarray(np.arange(6).reshape(2, 3)))
        assert array.flags.f_contiguous
        assert cupy.asarray(array) is array
        assert cupy.ascontiguousarray(array).flags.c_contiguous
        foreign = SimpleNamespace(__cuda_array_interface__=array.__cuda_array_interface__)
        assert_array_equal(cupy.asarray(foreign).get(), array.get())

    def test_imitates_traps(self):
        assert cupy.empty(4, i32).get().all()
        assert isinstance(cupy.ones(3).max(), cupy.ndarray)
        subnormal = cupy.asarray(np.float32([1e-40]))
        assert subnormal.astype(float).item() == 0
        assert not subnormal > 0
        assert cupy.argsort(cupy.asarray([np.nan, 1.0, -np.nan])).get().tolist() == [2, 1, 0]

    def test_memory_limit(self):
        with configure(free_memory=4096):
            held = cupy.empty(3072, np.uint8)
            assert held.device.mem_info[0] == 1024
            with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
                cupy.empty(1 << 30, np.uint8)
            del held
            cupy.empty(4096, np.uint8)

    def test_counters(self):
        counters.reset()
        histogram(0)
        assert counters.launches == {"histogram": 1}
        assert counters.synchronisations == 1
        assert (counters.bytes_uploaded, counters.bytes_downloaded) == (256, 64)
