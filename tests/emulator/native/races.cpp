// The race checker. Kernels built with -fsanitize=thread call the hooks at the end of this file
// before each memory access; the sanitizer's own runtime is not linked.
//
// Time is counted in intervals, a new one for each block and after each barrier. Two accesses by
// different threads are unordered if they are in the same interval or, for global memory, in
// different blocks of the same launch. Shuffles order nothing.
#include <algorithm>
#include <cstdlib>

#include "runtime.h"

namespace emulator {

struct Access {
    uint64_t interval : 53, thread : 10;
    uint64_t by_several : 1;  // another thread did the same, so this is unordered with all
    int32_t code;             // relative to code_base
    uint32_t block;
};

struct Cell {
    Access last[3];  // by Use
};

bool checking_races;

namespace {

const char* const USE_NAMES[] = {"read", "write", "atomic"};

uint64_t now, launch_start, block_start;  // never reset, so old history needs no clearing
const char* code_base;
Region* static_shared;

// Cells are as wide as the narrowest access so far, up to 8 bytes: usually one access is one cell.
void refine_shadow(Region& region, int grain) {
    size_t n_cells = (region.size >> grain) + 1;
    Cell* cells = (Cell*)calloc(n_cells, sizeof(Cell));
    if (!cells) fail("the race checker has run out of memory");
    if (region.shadow) {
        for (size_t i = 0; i < n_cells; i++) cells[i] = region.shadow[i >> (region.grain - grain)];
    }
    free(region.shadow);
    region.shadow = cells;
    region.grain = grain;
}

inline bool is_unordered(const Access& earlier, const Region& region) {
    if (earlier.interval == now) return earlier.thread != threadIdx.x || earlier.by_several;
    return !region.is_shared && earlier.interval >= launch_start && earlier.interval < block_start;
}

// A write can go unseen, such as a memcpy, so the junk must still be there too.
inline bool is_uninitialised(const Cell& cell, const unsigned char* bytes, size_t size) {
    return cell.last[WRITE].interval < block_start &&
           std::all_of(bytes, bytes + size, [](unsigned char byte) { return byte == junk; });
}

[[noreturn]] __attribute__((cold)) void fail_access(const char* problem, const void* address,
                                                    const Region& region, Use use,
                                                    const char* code) {
    fail("%s: %s by thread %u at %s, %s", problem, USE_NAMES[use], threadIdx.x,
         describe_code(code).chars, describe_address(address, &region).chars);
}

[[noreturn]] __attribute__((cold)) void fail_race(const void* address, const Region& region,
                                                  Use use, const char* code, Use earlier_use,
                                                  const Access& earlier) {
    fail("race: %s by thread %u at %s against %s by thread %u%s of block (%u, %u) at %s, %s",
         USE_NAMES[use], threadIdx.x, describe_code(code).chars, USE_NAMES[earlier_use],
         unsigned(earlier.thread), earlier.by_several ? " and others" : "",
         earlier.block % gridDim.x, earlier.block / gridDim.x,
         describe_code(code_base + earlier.code).chars, describe_address(address, &region).chars);
}

void check_region(Region& region, const void* address, size_t size, size_t alignment, Use use,
                  const char* code) {
    size_t offset = (const char*)address - region.start;
    if (!region.is_live) fail_access("use after free", address, region, use, code);
    if (offset >= region.size || offset + size > region.size) {
        fail_access("out of bounds", address, region, use, code);
    }
    // Measured from the start, which a GPU aligns; here it is the end that is aligned.
    if (offset & (alignment - 1)) fail_access("misaligned address", address, region, use, code);

    int grain = __builtin_ctzl(offset | size | 8);
    if (!region.shadow || grain < region.grain) refine_shadow(region, grain);
    Cell* cell = region.shadow + (offset >> region.grain);
    if (region.is_shared && use != WRITE &&
        is_uninitialised(*cell, (const unsigned char*)address, size)) {
        fail_access("uninitialised shared memory", address, region, use, code);
    }

    Access access{now, threadIdx.x, false, int32_t(code - code_base),
                  blockIdx.y * gridDim.x + blockIdx.x};
    for (Cell* end = cell + (size >> region.grain); cell < end; cell++) {
        for (Use other : {READ, WRITE, ATOMIC}) {
            if ((use != other || use == WRITE) && is_unordered(cell->last[other], region)) {
                fail_race(address, region, use, code, other, cell->last[other]);
            }
        }
        // Keep an unordered access: one from an earlier block must outlast this block's barriers.
        if (is_unordered(cell->last[use], region)) cell->last[use].by_several = true;
        else cell->last[use] = access;
    }
}

inline void check(const void* address, size_t size, size_t alignment, Use use, const void* caller) {
    bool is_static = size_t((const char*)address - static_shared->start) < static_shared->size;
    Region* region = is_static ? static_shared : region_near(address);
    // Anything else is a thread's own stack, an argument or a constant.
    if (region) check_region(*region, address, size, alignment, use, (const char*)caller - 1);
}

}  // namespace

void begin_launch(const Kernel& kernel, Region* shared) {
    code_base = (const char*)kernel.call;
    static_shared = shared;
    launch_start = ++now;
}

void begin_block() { block_start = ++now; }

void begin_interval() { ++now; }

void check_access(const void* address, size_t size, Use use, const void* caller) {
    check(address, size, size, use, caller);
}

#define HOOK(name, size, alignment, use)                                   \
    extern "C" void __tsan_##name(void* address) {                         \
        check(address, size, alignment, use, __builtin_return_address(0)); \
    }

// A 16-byte access is usually a struct, which needs only the alignment of its members.
#define HOOKS(size)                                   \
    HOOK(read##size, size, std::min(size, 8), READ)   \
    HOOK(write##size, size, std::min(size, 8), WRITE) \
    HOOK(unaligned_read##size, size, 1, READ)         \
    HOOK(unaligned_write##size, size, 1, WRITE)

HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)

extern "C" {

void __tsan_read_range(void* address, size_t size) {
    check(address, size, 1, READ, __builtin_return_address(0));
}

void __tsan_write_range(void* address, size_t size) {
    check(address, size, 1, WRITE, __builtin_return_address(0));
}

void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}

}  // extern "C"

}  // namespace emulator
