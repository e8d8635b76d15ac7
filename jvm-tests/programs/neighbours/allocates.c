/* Allocates wherever a profiler could least afford to look: on tiny stacks, in a signal handler, with all signals
 * blocked, inside the loader, after a fork, as a thread ends and as the process does. */
#include "neighbour.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

/* TINY is for our code, the allocator's and the profiler's. */
enum { PAGE = 4096, TINY = 2048, BLOCK = 100000 };

static volatile int damaged;

static __attribute__((noinline)) void allocate(void) {
    for (int round = 0; round < 4; round++) {
        errno = EDOM;
        unsigned char *volatile block = malloc(BLOCK);
        block[0] = block[BLOCK - 1] = round;
        block = realloc(block, BLOCK + PAGE);
        void *pages = mmap(NULL, BLOCK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        damaged += block[0] != round || block[BLOCK - 1] != round || munmap(pages, BLOCK) != 0 || errno != EDOM;
        free(block);
    }
}

/* Whoever goes past its end faults. It also has room for so many of the kernel's signal frames. */
static stack_t new_stack(int frames) {
    long frame = getauxval(AT_MINSIGSTKSZ), bytes = (TINY + frames * (frame ? frame : PAGE)) & ~63;
    char *guard = mmap(NULL, PAGE + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(guard, PAGE, PROT_NONE);
    return (stack_t){.ss_sp = guard + PAGE, .ss_size = bytes};
}

static void on_signal(int number) {
    allocate();
    damaged += number != SIGUSR1;
}

static void in_handler(void) {
    static stack_t alternate;
    alternate = alternate.ss_sp ? alternate : new_stack(2);
    stack_t old;
    sigaltstack(&alternate, &old);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    sigaltstack(&old, NULL);
}

/* No signal can come, so there is no room for one. */
static void in_coroutine(void) {
    static stack_t own;
    own = own.ss_sp ? own : new_stack(0);
    ucontext_t caller, coroutine;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    getcontext(&coroutine);
    coroutine.uc_stack = own;
    coroutine.uc_link = &caller;
    makecontext(&coroutine, allocate, 0);
    swapcontext(&caller, &coroutine);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void in_child(void) {
    pid_t child = fork();
    if (child == 0) {
        signal(SIGSEGV, SIG_DFL);
        allocate();
        _exit(damaged);
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    damaged += status != 0;
}

static void on_thread_end(void *value) {
    allocate();
}

static void *load_and_end(void *key) {
    pthread_setspecific(*(pthread_key_t *)key, key);
    void *library = dlopen("libresolv.so.2", RTLD_LAZY);
    damaged += library == NULL || dlclose(library) != 0;
    return NULL;
}

static void on_thread(void) {
    pthread_key_t key;
    pthread_t thread;
    pthread_key_create(&key, on_thread_end);
    pthread_create(&thread, NULL, load_and_end, &key);
    pthread_join(thread, NULL);
    pthread_key_delete(key);
}

AT_LOAD {
    allocate();
}

static __attribute__((destructor)) void at_exit(void) {
    allocate();
}

WORK {
    static int calls;
    sigset_t before, after;
    sigemptyset(&before);
    sigemptyset(&after);
    pthread_sigmask(SIG_BLOCK, NULL, &before);
    in_handler();
    in_coroutine();
    on_thread();
    if (calls++ % 32 == 0) {
        in_child();
    }
    pthread_sigmask(SIG_BLOCK, NULL, &after);
    damaged += memcmp(&before, &after, 8) != 0;
    burn(2);
    return damaged;
}
