// Runs one block, with a fiber per thread.
//
// A warp runs as far as it can, through any shuffles, before the next one starts: this is the
// most uneven progress a GPU could make. Warps and lanes take turns in a random order. A thread
// that has to wait switches straight to its successor, and the last to arrive opens the way.
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <numeric>

#include "runtime.h"

namespace emulator {
namespace {

constexpr unsigned WARP = 32, MAX_THREADS = 1024;
constexpr size_t STACK_BYTES = 256 << 10, STACK_GUARD_BYTES = 64 << 10;

// For __builtin_setjmp, which is ten times faster than swapcontext as it leaves signals alone.
using Context = void* [5];

struct Fiber {
    Context start, paused;
    bool exists, is_running;
};

enum Reason { BARRIER, WARP_OPERATION, END };

struct Stop {
    Reason reason;
    Site site;
    unsigned thread;
};

struct Exchange {
    unsigned long long values[WARP];
    unsigned votes;
};

Fiber fibers[MAX_THREADS];
Context host;
const Kernel* kernel;
const char* arguments;
uint64_t random_state;

unsigned warp_order[MAX_THREADS / WARP], n_warps, warps_done;
unsigned lane_order[WARP], n_lanes, lanes_done;
Stop block_stop, warp_stop;  // where the first thread to arrive stopped

// Two buffers, since a lane can reach the next shuffle before others have read the last one.
Exchange exchanges[2];
unsigned open_exchange;

// __builtin_longjmp may not share a function with its __builtin_setjmp.
[[noreturn]] __attribute__((noinline)) void jump(Context to) { __builtin_longjmp(to, 1); }

Text describe(const Stop& stop) {
    Text text;
    if (stop.reason == END) {
        snprintf(text.chars, sizeof text, "thread %u has returned", stop.thread);
    } else {
        snprintf(text.chars, sizeof text, "thread %u waits at the %s at %s:%d", stop.thread,
                 stop.reason == BARRIER ? "barrier" : "warp operation", stop.site.file,
                 stop.site.line);
    }
    return text;
}

[[noreturn]] __attribute__((cold)) void fail_divergence(const Stop& first, const Stop& second) {
    bool in_warp = first.reason == WARP_OPERATION || second.reason == WARP_OPERATION;
    fail("%s: %s, but %s", in_warp ? "warp operation with absent lanes" : "divergent barrier",
         describe(first).chars, describe(second).chars);
}

inline void require_same(const Stop& first, const Stop& second) {
    const Site &a = first.site, &b = second.site;
    if (first.reason != second.reason || a.line != b.line ||
        (a.file != b.file && strcmp(a.file, b.file))) {
        fail_divergence(first, second);
    }
}

void begin_warp() {
    unsigned first = warp_order[warps_done] * WARP;
    n_lanes = std::min(WARP, blockDim.x - first);
    std::iota(lane_order, lane_order + n_lanes, first);
    shuffle_order(lane_order, n_lanes);
}

void begin_round() {
    begin_interval();
    shuffle_order(warp_order, n_warps);
    warps_done = 0;
    begin_warp();
}

// Every lane of the running warp has reached warp_stop.
void advance_warp() {
    lanes_done = 0;
    if (warp_stop.reason == WARP_OPERATION) {
        if (n_lanes < WARP) {
            fail("warp operation with absent lanes: %s, in a warp of %u lanes",
                 describe(warp_stop).chars, n_lanes);
        }
        open_exchange ^= 1;
        return;
    }
    if (warps_done == 0) block_stop = warp_stop;
    require_same(block_stop, warp_stop);
    if (++warps_done < n_warps) return begin_warp();
    if (block_stop.reason == END) jump(host);
    begin_round();
}

inline void** next_thread() {
    threadIdx.x = lane_order[lanes_done];
    Fiber& fiber = fibers[threadIdx.x];
    if (fiber.is_running) return fiber.paused;
    fiber.is_running = true;
    return fiber.start;
}

inline void** arrive(Reason reason, Site site) {
    Stop stop{reason, site, threadIdx.x};
    if (lanes_done == 0) warp_stop = stop;
    else require_same(warp_stop, stop);
    if (++lanes_done == n_lanes) advance_warp();
    return next_thread();
}

__attribute__((noinline)) void switch_context(Context from, Context to) {
    if (!__builtin_setjmp(from)) jump(to);
}

inline void wait(Reason reason, Site site) {
    Fiber& self = fibers[threadIdx.x];
    switch_context(self.paused, arrive(reason, site));
}

// Never returns, so its frame stays valid and `start` can be re-entered for every block.
void fiber_main(unsigned thread) {
    if (!__builtin_setjmp(fibers[thread].start)) jump(host);
    kernel->call(arguments);
    jump(arrive(END, {"", 0}));
}

__attribute__((noinline)) void create_fiber(unsigned thread) {
    char* stack = (char*)mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    mprotect(stack, STACK_GUARD_BYTES, PROT_NONE);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stack;
    // Staggered, or the tops of all stacks would compete for the same cache sets.
    context.uc_stack.ss_size = STACK_BYTES - thread % 128 * 448;
    context.uc_link = nullptr;
    makecontext(&context, (void (*)())fiber_main, 1, thread);
    fibers[thread].exists = true;
    if (!__builtin_setjmp(host)) setcontext(&context);
}

inline Exchange& join_exchange(unsigned mask, Site site) {
    if (mask != 0xffffffff) fail("only the full mask is emulated, at %s:%d", site.file, site.line);
    return exchanges[open_exchange];
}

}  // namespace

void barrier(Site site) { wait(BARRIER, site); }

unsigned long long shuffle(unsigned mask, unsigned long long bits, unsigned source_lane,
                           Site site) {
    Exchange& exchange = join_exchange(mask, site);
    exchange.values[threadIdx.x % WARP] = bits;
    wait(WARP_OPERATION, site);
    return exchange.values[source_lane];
}

unsigned ballot(unsigned mask, bool vote, Site site) {
    Exchange& exchange = join_exchange(mask, site);
    if (lanes_done == 0) exchange.votes = 0;
    exchange.votes |= unsigned(vote) << threadIdx.x % WARP;
    wait(WARP_OPERATION, site);
    return exchange.votes;
}

void run_block(const Kernel& new_kernel, const char* new_arguments) {
    kernel = &new_kernel;
    arguments = new_arguments;
    for (unsigned thread = 0; thread < blockDim.x; thread++) {
        if (!fibers[thread].exists) create_fiber(thread);
        fibers[thread].is_running = false;
    }
    n_warps = (blockDim.x + WARP - 1) / WARP;
    std::iota(warp_order, warp_order + n_warps, 0);
    lanes_done = 0;
    begin_round();
    if (!__builtin_setjmp(host)) jump(next_thread());
}

void abandon_block() { jump(host); }

void seed_order(uint64_t seed) { random_state = seed; }

void shuffle_order(unsigned* items, size_t count) {
    for (; count > 1; count--) {
        random_state = random_state * 6364136223846793005u + 1442695040888963407u;  // Knuth's LCG
        std::swap(items[count - 1], items[(random_state >> 32) * count >> 32]);
    }
}

}  // namespace emulator
