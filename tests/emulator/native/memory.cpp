// Device memory: every allocation ends at a guard page and starts out as junk.
// Freed blocks are pooled, since system calls and page faults would dominate small arrays.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <deque>
#include <vector>

#include "runtime.h"

namespace emulator {

unsigned char junk;

namespace {

constexpr size_t ARENA_BYTES = size_t(1) << 35;  // address space only

// Pages of each size class that rest before reuse, so that a dangling pointer meets a freed block.
constexpr size_t RESTING_PAGES = 32;

struct Block : Region {
    char* guard;
    int size_class;  // the block has 2^size_class pages before its guard
};

const int page_bits = __builtin_ctzl(sysconf(_SC_PAGESIZE));
char* const arena = (char*)mmap(nullptr, ARENA_BYTES, PROT_NONE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
std::vector<Block*> page_owners = {nullptr};  // the first page stays inaccessible
std::deque<Block*> pool[64];

Block* new_block(int size_class) {
    size_t first_page = page_owners.size(), n_pages = size_t(1) << size_class;
    char* base = arena + (first_page << page_bits);
    if ((first_page + n_pages + 1) << page_bits > ARENA_BYTES) return nullptr;
    if (mprotect(base, n_pages << page_bits, PROT_READ | PROT_WRITE)) return nullptr;
    Block* block = new Block{{}, base + (n_pages << page_bits), size_class};
    page_owners.resize(first_page + n_pages + 1, block);
    return block;
}

}  // namespace

Region* allocate(size_t size, bool is_shared) {
    if (size > ARENA_BYTES) return nullptr;
    int size_class = 0;
    while (size_t(1) << (size_class + page_bits) < size) size_class++;
    Block* block;
    if (pool[size_class].size() << size_class <= RESTING_PAGES) {
        block = new_block(size_class);
        if (!block) return nullptr;
    } else {
        block = pool[size_class].front();
        pool[size_class].pop_front();
    }
    block->start = block->guard - size;
    block->size = size;
    block->is_shared = is_shared;
    block->is_live = true;
    memset(block->start, junk, size);
    return block;
}

void release(Region* region) {
    Block* block = static_cast<Block*>(region);
    memset(block->start, junk, block->size);  // so that a dangling pointer cannot work by luck
    block->is_live = false;
    clear_shadow(*block);
    pool[block->size_class].push_back(block);
}

Region* region_near(const void* address) {
    size_t page = (uintptr_t(address) - uintptr_t(arena)) >> page_bits;
    return page < page_owners.size() ? page_owners[page] : nullptr;
}

void clear_shadow(Region& region) {
    free(region.shadow);
    region.shadow = nullptr;
}

extern "C" char* emulator_arena(size_t* size) {
    *size = ARENA_BYTES;
    return arena == MAP_FAILED ? nullptr : arena;
}

extern "C" char* emulator_allocate(size_t size, unsigned char fill) {
    junk = fill;
    Region* region = allocate(size, false);
    return region ? region->start : nullptr;
}

extern "C" void emulator_release(char* start) { release(region_near(start)); }

}  // namespace emulator
