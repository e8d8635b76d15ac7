#include <jni.h>
#include <signal.h>
#include <sys/time.h>

static long count;

static void on_signal(int signal) {
    (void)signal;
    __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED);
}

JNIEXPORT void JNICALL Java_Hostile_countProfilingSignals(JNIEnv *env, jclass type) {
    (void)env;
    (void)type;
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_ONSTACK};
    struct itimerval timer = {{0, 2000}, {0, 2000}};
    sigaction(SIGPROF, &action, 0);
    setitimer(ITIMER_PROF, &timer, 0);
}

JNIEXPORT jlong JNICALL Java_Hostile_profilingSignals(JNIEnv *env, jclass type) {
    (void)env;
    (void)type;
    return __atomic_load_n(&count, __ATOMIC_RELAXED);
}
