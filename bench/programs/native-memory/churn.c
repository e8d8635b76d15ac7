#include <jni.h>
#include <stdlib.h>
#include <time.h>

enum { HELD = 256 };

JNIEXPORT void JNICALL Java_Churn_inC(JNIEnv *env, jclass type, jint largest, jint count) {
    long *volatile held[HELD] = {0};
    for (unsigned i = 0, random = 1; i < (unsigned)count; i++) {
        random = random * 1664525 + 1013904223;
        free(held[i % HELD]);
        held[i % HELD] = malloc(16 + (random >> 8 & (largest - 1)));
        *held[i % HELD] = i;
    }
    for (int i = 0; i < HELD; i++) {
        free(held[i]);
    }
}

/* The JVM's own reading has steps of 10 ms. */
JNIEXPORT jlong JNICALL Java_Churn_cpuNanos(JNIEnv *env, jclass type) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}
