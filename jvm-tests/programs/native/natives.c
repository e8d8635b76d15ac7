/* The native methods of Natives.java. Each works for so many milliseconds of its thread's CPU time. */
#include <alloca.h>
#include <dlfcn.h>
#include <jni.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define FOR_MILLIS(millis) for (long end = cpu_millis() + (millis); cpu_millis() < end;)

static volatile unsigned long sink;

static long cpu_millis(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* It leaves garbage where a frame pointer would be. */
static APART void scramble(void) __asm__("_ZN5codec8scrambleEv");
static APART void scramble(void) {
#ifdef __aarch64__
    /* GCC never saves x29 for a clobber. */
    __asm__ volatile("str x29, [sp, #-16]!; .cfi_adjust_cfa_offset 16; .cfi_rel_offset x29, 0; mov x29, #0x5a5a");
#endif
    for (int i = 0; i < 300000; i++) {
#ifdef __x86_64__
        __asm__ volatile("mov $0x5a5a, %%ebp" ::: "rbp");
#endif
        sink = sink * 31 + i;
    }
#ifdef __aarch64__
    __asm__ volatile("ldr x29, [sp], #16; .cfi_adjust_cfa_offset -16; .cfi_restore x29");
#endif
}

static APART void large_frame(int millis) {
    volatile char room[5000];
    FOR_MILLIS(millis) {
        scramble();
        room[sink % sizeof room] = 1;
    }
}

/* GCC describes such a frame with an expression. */
static APART void realigned_frame(int millis) {
    volatile char aligned[64] __attribute__((aligned(64), unused));
    volatile char *more = alloca(millis % 100 + 1);
    large_frame(millis);
    aligned[0] = more[0] = 1;
}

JNIEXPORT void JNICALL Java_Natives_chain(JNIEnv *env, jclass natives, jint millis) {
    realigned_frame(millis);
    sink++;
}

static APART void call_java(JNIEnv *env, jclass natives, jint millis) {
    (*env)->CallStaticVoidMethod(env, natives, (*env)->GetStaticMethodID(env, natives, "calledBack", "(I)V"), millis);
    (*env)->ExceptionCheck(env);
}

JNIEXPORT void JNICALL Java_Natives_callBack(JNIEnv *env, jclass natives, jint millis) {
    call_java(env, natives, millis);
    sink++;
}

static volatile int handler_millis;

static void on_signal(int signal) {
    large_frame(handler_millis);
    sink++;
}

JNIEXPORT void JNICALL Java_Natives_inHandler(JNIEnv *env, jclass natives, jint millis) {
    handler_millis = millis;
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    sink++;
}

JNIEXPORT void JNICALL Java_Natives_readClock(JNIEnv *env, jclass natives, jint millis) {
    struct timespec now;
    FOR_MILLIS(millis) {
        for (int i = 0; i < 20000; i++) {
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
        }
    }
}

/* Another library could replace it, so it is called through the PLT. */
APART void exported(void) {
    __asm__ volatile("");
}

JNIEXPORT void JNICALL Java_Natives_throughPlt(JNIEnv *env, jclass natives, jint millis) {
    FOR_MILLIS(millis) {
        for (int i = 0; i < 200000; i++) {
            exported();
        }
    }
}

/* Loads, deletes, uses and unloads a build of plugin.c. It waits for the agent to notice the first. */
JNIEXPORT void JNICALL Java_Natives_plugin(JNIEnv *env, jclass natives, jstring file, jint millis) {
    const char *path = (*env)->GetStringUTFChars(env, file, NULL);
    void *library = dlopen(path, RTLD_NOW);
    unlink(path);
    usleep(500000);
    void (*work)(void) = (void (*)(void)) dlsym(library, "plugin_work");
    FOR_MILLIS(millis) {
        work();
    }
    usleep(500000);
    dlclose(library);
    (*env)->ReleaseStringUTFChars(env, file, path);
}
