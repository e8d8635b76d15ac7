/* Keeps 100 MB while the loader is still at work on it. */
#include <stdlib.h>

static void *volatile last;

__attribute__((constructor)) void all_in_a_constructor(void) {
    for (int i = 0; i < 2000; i++) {
        last = malloc(50000);
    }
}
