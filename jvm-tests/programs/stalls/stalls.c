/*
 * Preloaded, it makes the agent lose its core now and then in the middle of a call into HotSpot 8, which asks for
 * the current thread in this way before it takes any lock.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

static void *(*real_getspecific)(pthread_key_t);
static atomic_uint calls;

/* A dump at SIGQUIT runs on the second. */
static int runs_the_agent(void) {
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    return strncmp(name, "hprofrs-", 8) == 0 || strcmp(name, "Signal Dispatch") == 0;
}

void *pthread_getspecific(pthread_key_t key) {
    if (real_getspecific == NULL) {
        real_getspecific = (void *(*)(pthread_key_t))dlsym(RTLD_NEXT, "pthread_getspecific");
    }
    /* An uneven step, so that no call is always spared. */
    if (calls++ * 2654435761u >> 28 == 0 && runs_the_agent()) {
        nanosleep(&(struct timespec){.tv_nsec = 3000000}, NULL);
    }
    return real_getspecific(key);
}
