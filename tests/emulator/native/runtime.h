// What the runtime's source files share. Python holds the GIL throughout, so globals are safe.
#pragma once

#include <cstddef>
#include <cstdint>

#include "interface.h"

namespace emulator {

// memory.cpp

struct Region {
    char* start = nullptr;
    size_t size = 0;
    bool is_shared = false;
    bool is_live = false;
    struct Cell* shadow = nullptr;  // the race checker's history: one cell per 2^grain bytes
    int grain = 0;
};

extern unsigned char junk;

Region* allocate(size_t size, bool is_shared);
void release(Region* region);
Region* region_near(const void* address);  // the owner of this page, guard pages included
void clear_shadow(Region& region);

// scheduler.cpp

void run_block(const Kernel& kernel, const char* arguments);
void seed_order(uint64_t seed);
void shuffle_order(unsigned* items, size_t count);
[[noreturn]] void abandon_block();

// races.cpp

enum Use { READ, WRITE, ATOMIC };

extern bool checking_races;

void begin_launch(const Kernel& kernel, Region* static_shared);
void begin_block();
void begin_interval();
void check_access(const void* address, size_t size, Use use, const void* caller);

// faults.cpp

struct Text {
    char chars[1024];
};

extern Text fault;  // empty while the launch is going well

[[noreturn]] void fail(const char* format, ...) __attribute__((format(printf, 1, 2)));
Text describe_code(const void* code);
Text describe_address(const void* address, const Region* region);
void trap_signals();
void restore_signals();

}  // namespace emulator
