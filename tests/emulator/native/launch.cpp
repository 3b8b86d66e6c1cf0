// Runs a grid: one block at a time, in a random order, each on junk-filled shared memory.
#include <link.h>

#include <cstring>
#include <numeric>
#include <vector>

#include "runtime.h"

uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

char* dynamic_shared;

namespace {

// Mirrored in runtime.py.
struct Launch {
    uint64_t seed;
    unsigned grid_x, grid_y, n_threads, shared_bytes;
    unsigned char junk;
    bool check_races;
};

// Stretches a region that starts anywhere in a library's thread-local block to cover all of it.
int find_thread_local_block(dl_phdr_info* library, size_t, void* data) {
    Region& region = *(Region*)data;
    char* start = (char*)library->dlpi_tls_data;
    for (int i = 0; start && i < library->dlpi_phnum; i++) {
        const auto& segment = library->dlpi_phdr[i];
        if (segment.p_type == PT_TLS && size_t(region.start - start) < segment.p_memsz) {
            region.start = start;
            region.size = segment.p_memsz;
            return 1;
        }
    }
    return 0;
}

Region static_shared_of(const Kernel& kernel) {
    Region region{(char*)kernel.touch_static_shared(), 0, true, true};
    dl_iterate_phdr(find_thread_local_block, &region);
    return region;
}

}  // namespace

// Returns a description of the first fault, or null.
extern "C" const char* emulator_launch(const Kernel* kernel, const Launch* launch,
                                       const char* arguments) {
    junk = launch->junk;
    checking_races = launch->check_races;
    gridDim = {launch->grid_x, launch->grid_y, 1};
    blockDim = {launch->n_threads, 1, 1};

    std::vector<unsigned> blocks(size_t(gridDim.x) * gridDim.y);
    std::iota(blocks.begin(), blocks.end(), 0);
    seed_order(launch->seed);
    shuffle_order(blocks.data(), blocks.size());

    Region fixed = static_shared_of(*kernel);
    Region* dynamic = allocate(launch->shared_bytes, true);
    if (!dynamic) return "the emulator has run out of address space";
    dynamic_shared = dynamic->start;

    fault.chars[0] = 0;
    begin_launch(*kernel, &fixed);
    trap_signals();
    for (unsigned block : blocks) {
        blockIdx = {block % gridDim.x, block / gridDim.x, 0};
        memset(fixed.start, junk, fixed.size);
        memset(dynamic->start, junk, dynamic->size);
        begin_block();
        run_block(*kernel, arguments);
        if (fault.chars[0]) break;
    }
    restore_signals();
    clear_shadow(fixed);
    release(dynamic);
    return fault.chars[0] ? fault.chars : nullptr;
}

}  // namespace emulator
