// What a compiled kernel module and the runtime know of each other.
#pragma once

struct uint3 {
    unsigned x, y, z;
};

extern uint3 threadIdx, blockIdx, blockDim, gridDim;

// Only overloads that CUDA has. They are defined in the runtime, which is not instrumented, so
// the race checker sees one atomic access rather than a read and a write.
int atomicAdd(int* address, int value);
unsigned atomicAdd(unsigned* address, unsigned value);
unsigned long long atomicAdd(unsigned long long* address, unsigned long long value);
int atomicMax(int* address, int value);
unsigned atomicMax(unsigned* address, unsigned value);
long long atomicMax(long long* address, long long value);
unsigned long long atomicMax(unsigned long long* address, unsigned long long value);
int atomicMin(int* address, int value);
unsigned atomicMin(unsigned* address, unsigned value);
long long atomicMin(long long* address, long long value);
unsigned long long atomicMin(unsigned long long* address, unsigned long long value);

namespace emulator {

struct Site {
    const char* file;
    int line;

    // As a default argument, this gives the caller's line.
    static constexpr Site here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
        return {file, line};
    }
};

// Parameter and Kernel are mirrored in runtime.py.
struct Parameter {
    char kind;  // NumPy's letter for the value or the pointee: b, i, u, f, V (struct); * for void
    bool is_pointer;
    int size;  // of the value or the pointee
};

struct Kernel {
    void (*call)(const char* arguments);  // each argument starts at a multiple of 8 bytes
    void* (*touch_static_shared)();
    const Parameter* parameters;
    int n_parameters;
    int max_threads;
};

extern char* dynamic_shared;

void barrier(Site site);
unsigned long long shuffle(unsigned mask, unsigned long long bits, unsigned source_lane, Site site);
unsigned ballot(unsigned mask, bool vote, Site site);

}  // namespace emulator
