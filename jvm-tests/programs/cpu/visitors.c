// The native threads of Visitors.java.
#include <jni.h>
#include <pthread.h>
#include <time.h>

static JavaVM *vm;
static jclass visitors;
static jlong all_nanos;

static jlong nanos(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void burn(int millis) {
    for (jlong end = nanos() + millis * 1000000L; nanos() < end;) {
    }
}

static void *work_briefly(void *unused) {
    burn(30);
    all_nanos += nanos();
    return unused;
}

static void *work_and_visit(void *unused) {
    for (int visit = 0; visit < 4; visit++) {
        burn(250);
        JNIEnv *env;
        JavaVMAttachArgs as = {JNI_VERSION_1_8, "visitor", NULL};
        (*vm)->AttachCurrentThread(vm, (void **)&env, &as);
        (*env)->CallStaticVoidMethod(env, visitors, (*env)->GetStaticMethodID(env, visitors, "visit", "()V"));
        (*vm)->DetachCurrentThread(vm);
    }
    all_nanos += nanos();
    return unused;
}

JNIEXPORT jlong JNICALL Java_Visitors_run(JNIEnv *env, jclass class) {
    (*env)->GetJavaVM(env, &vm);
    visitors = (*env)->NewGlobalRef(env, class);
    for (int count = 0; count <= 10; count++) {
        pthread_t thread;
        pthread_create(&thread, NULL, count < 10 ? work_briefly : work_and_visit, NULL);
        pthread_join(thread, NULL);
    }
    return all_nanos;
}
