// Ends a launch with a message for Python, on request, on a signal or from a sanitizer check.
#include <dlfcn.h>
#include <signal.h>
#include <ucontext.h>

#include <cstdarg>
#include <cstdio>

#include "runtime.h"

namespace emulator {

Text fault;

namespace {

struct sigaction previous_segv, previous_fpe;

const void* interrupted_code(const ucontext_t* context) {
#if defined(__x86_64__)
    return (const void*)context->uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
    return (const void*)context->uc_mcontext.pc;
#else
    return nullptr;
#endif
}

void on_signal(int number, siginfo_t* info, void* context) {
    Text code = describe_code(interrupted_code((ucontext_t*)context));
    if (number == SIGFPE) fail("division by zero: thread %u at %s", threadIdx.x, code.chars);
    fail("out of bounds: thread %u at %s, %s", threadIdx.x, code.chars,
         describe_address(info->si_addr, region_near(info->si_addr)).chars);
}

}  // namespace

void fail(const char* format, ...) {
    int used = snprintf(fault.chars, sizeof fault, "block (%u, %u): ", blockIdx.x, blockIdx.y);
    va_list values;
    va_start(values, format);
    vsnprintf(fault.chars + used, sizeof fault - used, format, values);
    va_end(values);
    abandon_block();
}

// runtime.py turns {library+offset} into a source line.
Text describe_code(const void* code) {
    Text text = {"an unknown place"};
    Dl_info library;
    if (dladdr(code, &library)) {
        snprintf(text.chars, sizeof text, "{%s+%#tx}", library.dli_fname,
                 (const char*)code - (const char*)library.dli_fbase);
    }
    return text;
}

Text describe_address(const void* address, const Region* region) {
    Text text;
    if (region) {
        snprintf(text.chars, sizeof text, "byte %td of %zu in %s memory",
                 (const char*)address - region->start, region->size,
                 region->is_shared ? "shared" : "global");
    } else {
        snprintf(text.chars, sizeof text, "address %#zx, which is in no array", size_t(address));
    }
    return text;
}

void trap_signals() {
    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    // The handler never returns, so without SA_NODEFER the signal would stay blocked.
    action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
    sigaction(SIGSEGV, &action, &previous_segv);
    sigaction(SIGFPE, &action, &previous_fpe);
}

void restore_signals() {
    sigaction(SIGSEGV, &previous_segv, nullptr);
    sigaction(SIGFPE, &previous_fpe, nullptr);
}

// Called by -fsanitize=bounds,shift-exponent. The records they receive begin like a Site.
extern "C" void __ubsan_handle_out_of_bounds(const Site* site, intptr_t index) {
    fail("out of bounds: thread %u at %s:%d, index %d of a fixed-size array", threadIdx.x,
         site->file, site->line, int(index));
}

// A CPU wraps the count where a GPU clamps it, so the two would disagree.
extern "C" void __ubsan_handle_shift_out_of_bounds(const Site* site, intptr_t, intptr_t count) {
    fail("shift by %d bits: thread %u at %s:%d", int(count), threadIdx.x, site->file, site->line);
}

}  // namespace emulator
