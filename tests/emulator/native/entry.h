// Derives a kernel's parameter list and an untyped entry point from its C++ type.
#pragma once

#include "interface.h"

namespace emulator {

template <class T> constexpr char kind = 'V';
template <> constexpr char kind<bool> = 'b';
template <> constexpr char kind<char> = 'i';
template <> constexpr char kind<signed char> = 'i';
template <> constexpr char kind<short> = 'i';
template <> constexpr char kind<int> = 'i';
template <> constexpr char kind<long> = 'i';
template <> constexpr char kind<long long> = 'i';
template <> constexpr char kind<unsigned char> = 'u';
template <> constexpr char kind<unsigned short> = 'u';
template <> constexpr char kind<unsigned> = 'u';
template <> constexpr char kind<unsigned long> = 'u';
template <> constexpr char kind<unsigned long long> = 'u';
template <> constexpr char kind<float> = 'f';
template <> constexpr char kind<double> = 'f';

template <class T> constexpr Parameter parameter = {kind<T>, false, sizeof(T)};
template <class T> constexpr Parameter parameter<T*> = {kind<T>, true, sizeof(T)};
template <class T> constexpr Parameter parameter<const T*> = parameter<T*>;
template <> constexpr Parameter parameter<void*> = {'*', true, 1};

// A library's thread-local block is allocated on first use, so the runtime has to cause one.
static void* touch_static_shared() {
    static thread_local char anchor;
    return &anchor;
}

template <auto function> struct Entry;

template <class... Args, void (*function)(Args...)>
struct Entry<function> {
    static constexpr Parameter parameters[sizeof...(Args) + 1] = {parameter<Args>...};

    template <class T>
    static T take(const char*& cursor) {
        T value = *(const T*)cursor;
        cursor += (sizeof(T) + 7) / 8 * 8;
        return value;
    }

    // Braces evaluate their contents from left to right, which a plain call does not promise.
    struct Invoke {
        Invoke(Args... args) { function(args...); }
    };

    static void call(const char* arguments) { Invoke{take<Args>(arguments)...}; }

    static constexpr Kernel describe(int max_threads = 1024, int /* min_blocks */ = 0) {
        return {call, touch_static_shared, parameters, sizeof...(Args), max_threads};
    }
};

}  // namespace emulator
