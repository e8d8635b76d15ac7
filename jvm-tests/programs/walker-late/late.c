/* Does for Late.java what the JVM does when a tool attaches an agent. */
#include <dlfcn.h>
#include <jni.h>

JNIEXPORT jint JNICALL Java_Late_attach(JNIEnv *env, jclass late, jstring agent, jstring options) {
    JavaVM *vm;
    (*env)->GetJavaVM(env, &vm);
    void *library = dlopen((*env)->GetStringUTFChars(env, agent, NULL), RTLD_LAZY);
    jint (*on_attach)(JavaVM *, const char *, void *) = dlsym(library, "Agent_OnAttach");
    return on_attach(vm, (*env)->GetStringUTFChars(env, options, NULL), NULL);
}
