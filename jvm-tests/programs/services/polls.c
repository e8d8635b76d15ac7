#include <errno.h>
#include <jni.h>
#include <poll.h>

JNIEXPORT jint JNICALL Java_Polls_interrupted(JNIEnv *env, jclass type, jint calls) {
    (void)env;
    (void)type;
    jint interrupted = 0;
    while (calls-- > 0) {
        interrupted += poll(0, 0, 1) < 0 && errno == EINTR;
    }
    return interrupted;
}
