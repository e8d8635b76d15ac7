/* An agent that asks for the events about generated code and ignores them: the least that jit= could cost. */
#include <jvmti.h>

static void JNICALL on_method(jvmtiEnv *jvmti, jmethodID method, jint size, const void *code, jint map_length,
                              const jvmtiAddrLocationMap *map, const void *compile_info) {}

static void JNICALL on_stub(jvmtiEnv *jvmti, const char *name, const void *code, jint size) {}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    jvmtiEnv *jvmti;
    jvmtiCapabilities wanted = {.can_generate_compiled_method_load_events = 1};
    jvmtiEventCallbacks callbacks = {.CompiledMethodLoad = on_method, .DynamicCodeGenerated = on_stub};
    return (*vm)->GetEnv(vm, (void **) &jvmti, JVMTI_VERSION_1_2) || (*jvmti)->AddCapabilities(jvmti, &wanted)
        || (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks)
        || (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_COMPILED_METHOD_LOAD, NULL)
        || (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_DYNAMIC_CODE_GENERATED, NULL);
}
