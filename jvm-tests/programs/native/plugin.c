/* A library that natives.c loads and unloads. */
static volatile unsigned long sink;

static __attribute__((noinline)) void hidden(void) {
    for (int i = 0; i < 300000; i++) {
        sink = sink * 31 + i;
    }
}

void plugin_work(void) {
    hidden();
    sink++;
}
