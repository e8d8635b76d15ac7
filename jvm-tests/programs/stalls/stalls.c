/*
 * Preloaded, it makes the agent lose its core now and then: before the JVM takes a lock for it, and where it reads
 * the clock. HotSpot 8 asks for the current thread before each lock.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define STALL_NS 3000000L

static atomic_uint calls;
static __thread __attribute__((tls_model("initial-exec"))) long rested_until;

/* A dump at SIGQUIT runs on the second. */
static int runs_the_agent(void) {
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    return strncmp(name, "hprofrs-", 8) == 0 || strcmp(name, "Signal Dispatch") == 0;
}

/* At one call in sixteen, by an uneven step so that none is always spared, and for at most 3/4 of the time. */
static void stall(void) {
    struct timespec now;
    if (calls++ * 2654435761u >> 28 != 0 || !runs_the_agent()) {
        return;
    }
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    long now_ns = now.tv_sec * 1000000000L + now.tv_nsec;
    if (now_ns >= rested_until) {
        long saved_since = now_ns - 10 * STALL_NS;
        rested_until = (rested_until > saved_since ? rested_until : saved_since) + STALL_NS * 4 / 3;
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = STALL_NS}, NULL);
    }
}

#define AFTER_A_STALL(name, ...)                                                                                       \
    static __typeof__(name) *real;                                                                                     \
    if (real == NULL) {                                                                                                \
        real = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);                                                            \
    }                                                                                                                  \
    stall();                                                                                                           \
    return real(__VA_ARGS__)

void *pthread_getspecific(pthread_key_t key) { AFTER_A_STALL(pthread_getspecific, key); }

int pthread_mutex_lock(pthread_mutex_t *mutex) { AFTER_A_STALL(pthread_mutex_lock, mutex); }

int clock_gettime(clockid_t clock, struct timespec *time) { AFTER_A_STALL(clock_gettime, clock, time); }
