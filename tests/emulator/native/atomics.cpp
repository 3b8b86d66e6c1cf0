// Fibers are never pre-empted, so a plain update is atomic.
#include <algorithm>

#include "runtime.h"

#define ATOMIC_UPDATE(name, T, result)                                            \
    T name(T* address, T value) {                                                 \
        using namespace emulator;                                                 \
        const void* caller = __builtin_return_address(0);                         \
        if (checking_races) check_access(address, sizeof(T), ATOMIC, caller);     \
        T old = *address;                                                         \
        *address = result;                                                        \
        return old;                                                               \
    }

#define ATOMIC_MIN_MAX(T)                             \
    ATOMIC_UPDATE(atomicMin, T, std::min(old, value)) \
    ATOMIC_UPDATE(atomicMax, T, std::max(old, value))

ATOMIC_UPDATE(atomicAdd, int, old + value)
ATOMIC_UPDATE(atomicAdd, unsigned, old + value)
ATOMIC_UPDATE(atomicAdd, unsigned long long, old + value)

ATOMIC_MIN_MAX(int)
ATOMIC_MIN_MAX(unsigned)
ATOMIC_MIN_MAX(long long)
ATOMIC_MIN_MAX(unsigned long long)
