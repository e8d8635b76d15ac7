/*
 * Preloaded into a JVM, it times a profiler's signal handler. At exit it prints the median of the last calls, which
 * come after the program has warmed up.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { LAST_CALLS = 90 };

typedef void handler(int, siginfo_t *, void *);

static handler *profilers[NSIG];
static long durations[LAST_CALLS];
static unsigned calls;

static long nanos(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void timed(int signal, siginfo_t *info, void *context) {
    long start = nanos();
    profilers[signal](signal, info, context);
    durations[__atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED) % LAST_CALLS] = nanos() - start;
}

int sigaction(int signal, const struct sigaction *wanted, struct sigaction *old) {
    __typeof__(sigaction) *next = dlsym(RTLD_NEXT, "sigaction");
    if (signal != SIGPROF && signal != SIGURG) {
        return next(signal, wanted, old);
    }
    handler *before = profilers[signal];
    struct sigaction wrapped;
    if (wanted && wanted->sa_flags & SA_SIGINFO) {
        profilers[signal] = wanted->sa_sigaction;
        wrapped = *wanted;
        wrapped.sa_sigaction = timed;
        wanted = &wrapped;
    }
    int result = next(signal, wanted, old);
    /* A profiler checks that its handler is still in place. */
    if (result == 0 && old && old->sa_sigaction == timed) {
        old->sa_sigaction = before;
    }
    return result;
}

static int shortest_first(const void *a, const void *b) {
    return *(const long *) a - *(const long *) b;
}

static __attribute__((destructor)) void print_median(void) {
    unsigned count = calls < LAST_CALLS ? calls : LAST_CALLS;
    if (count >= LAST_CALLS / 2) {
        qsort(durations, count, sizeof durations[0], shortest_first);
        dprintf(1, "handler_us=%f\n", durations[count / 2] / 1e3);
    } else {
        dprintf(1, "only %u samples were taken: is the machine idle?\n", count);
    }
}
