/* The native method of NativePause.java. */
#include <jni.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_GAPS = 1 << 20 };

static long gaps[MOST_GAPS];
static int count;
static volatile unsigned long sink;

static long nanos(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static __attribute__((noinline)) void descend(int depth, long duration) {
    if (depth > 0) {
        descend(depth - 1, duration);
        sink++;
        return;
    }
    for (long before = nanos(), end = before + duration, now; before < end; before = now) {
        now = nanos();
        if (now - before > 1500 && now - before < 1000000 && count < MOST_GAPS) {
            gaps[count++] = now - before;
        }
    }
}

static int longest_first(const void *a, const void *b) {
    return *(const long *) b - *(const long *) a;
}

JNIEXPORT jdouble JNICALL Java_NativePause_spin(JNIEnv *env, jclass pause, jint depth, jint seconds) {
    descend(depth, seconds * 1000000000L);
    qsort(gaps, count, sizeof gaps[0], longest_first);
    return gaps[50 * seconds] / 1e3;
}
