// Each function that is a SITE allocates 100 MB. Its name says how much of that it keeps.
#include <dlfcn.h>
#include <jni.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <new>

#define SITE extern "C" __attribute__((noinline)) void
#define NATIVE(type, name) extern "C" JNIEXPORT type JNICALL Java_Holds_##name(JNIEnv *, jclass)
#define EACH(block) for (size_t bytes = 0; bytes < BYTES; bytes += (block))

const size_t BYTES = 100000000, BLOCK = 50000, PAGE = 4096, PAGES = 16 * PAGE;
static void *volatile last;
static void (*volatile release)(void *) = free;

static void *keep(void *block) {
    if (block == nullptr || block == MAP_FAILED) {
        abort();
    }
    return last = block;
}

SITE all_of_malloc() { EACH(BLOCK) keep(malloc(BLOCK)); }
SITE all_of_one_block() { keep(malloc(BYTES)); }
SITE all_of_calloc() { EACH(BLOCK) keep(calloc(BLOCK / 8, 8)); }
SITE all_of_aligned_alloc() { EACH(PAGES) keep(aligned_alloc(64, PAGES)); }
SITE all_of_memalign() { EACH(BLOCK) keep(memalign(64, BLOCK)); }
SITE all_of_valloc() { EACH(BLOCK) keep(valloc(BLOCK)); }
SITE all_of_reallocarray() { EACH(BLOCK) keep(reallocarray(nullptr, BLOCK / 8, 8)); }
SITE none_of_small_blocks() { EACH(200) free(keep(malloc(200))); }
SITE none_by_pointer() { EACH(BLOCK) release(keep(malloc(BLOCK))); }

SITE all_of_posix_memalign() {
    EACH(BLOCK) {
        void *block = nullptr;
        keep(posix_memalign(&block, 64, BLOCK) == 0 ? block : nullptr);
    }
}

SITE none_of_strdup() {
    static char text[1000];
    memset(text, 'a', sizeof text - 1);
    EACH(sizeof text) free(keep(strdup(text)));
}

SITE two_thirds_by_realloc() { EACH(3 * BLOCK) keep(realloc(keep(malloc(BLOCK)), 2 * BLOCK)); }

SITE all_despite_failures() {
    static volatile size_t too_many = ~size_t(0) / 2 + 1000;
    EACH(BLOCK) {
        errno = EDOM;
        void *block = keep(malloc(BLOCK));
        bool has_errno_stayed = errno == EDOM;
        if (!has_errno_stayed || (bytes % (100 * BLOCK) == 0 && (realloc(block, too_many) || (last = malloc(too_many)) || errno != ENOMEM))) {
            abort();
        }
    }
}

NATIVE(void, mallocs) {
    for (auto site : {all_of_malloc, all_of_one_block, all_of_calloc, all_of_aligned_alloc, all_of_memalign,
                      all_of_valloc, all_of_reallocarray, all_of_posix_memalign, none_of_small_blocks,
                      none_by_pointer, none_of_strdup, two_thirds_by_realloc, all_despite_failures}) {
        site();
    }
}

struct Plain {
    char bytes[BLOCK];
};

struct alignas(64) Aligned {
    char bytes[BLOCK];
};

SITE all_of_new() { EACH(BLOCK) keep(new Plain); }
SITE all_of_new_array() { EACH(BLOCK) keep(new (std::nothrow) char[BLOCK]); }
SITE none_of_new() { EACH(BLOCK) delete static_cast<Plain *>(keep(new Plain)); }
SITE none_of_aligned_new() { EACH(BLOCK) delete[] static_cast<Aligned *>(keep(new Aligned[1])); }

NATIVE(void, news) {
    try {
        static volatile size_t too_many = ~size_t(0) / 4;
        keep(operator new(too_many));
        abort();
    } catch (const std::bad_alloc &) {
        for (auto site : {all_of_new, all_of_new_array, none_of_new, none_of_aligned_new}) {
            site();
        }
    }
}

static inline __attribute__((always_inline)) char *map(size_t bytes, int access = PROT_READ | PROT_WRITE, int file = -1) {
    return static_cast<char *>(keep(mmap(nullptr, bytes, access, MAP_PRIVATE | (file < 0 ? MAP_ANONYMOUS : 0), file, 0)));
}

SITE all_of_mmap() { EACH(PAGES) map(PAGES); }
SITE none_of_mmap() { EACH(PAGES) munmap(map(PAGES), PAGES); }
SITE half_by_holes() { EACH(PAGES) munmap(map(PAGES) + PAGES / 4, PAGES / 2); }
SITE two_thirds_by_mremap() { EACH(3 * PAGES) keep(mremap(map(PAGES), PAGES, 2 * PAGES, MREMAP_MAYMOVE)); }

SITE half_by_covering() {
    EACH(PAGES) keep(mmap(map(PAGES), PAGES / 2, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
}

SITE uncounted() {
    int file = memfd_create("file", 0);
    map(BYTES, PROT_NONE);
    keep(mremap(map(BYTES, PROT_READ, file), BYTES, 2 * BYTES, MREMAP_MAYMOVE));
    close(file);
}

NATIVE(void, mappings) {
    for (auto site : {all_of_mmap, none_of_mmap, half_by_holes, two_thirds_by_mremap, half_by_covering, uncounted}) {
        site();
    }
}

SITE all_on_native_thread() { EACH(BLOCK) keep(malloc(BLOCK)); }

NATIVE(void, onNativeThread) {
    pthread_t thread;
    pthread_create(&thread, nullptr, [](void *) { return all_on_native_thread(), last; }, nullptr);
    pthread_join(thread, nullptr);
}

// Only this library's own search path has it.
NATIVE(void, loadPlugin) { keep(dlopen("libplugin.so", RTLD_LAZY)); }

SITE flooding() {
    for (int round = 0; round < 200; round++) {
        EACH(BLOCK) free(keep(malloc(BLOCK)));
    }
}

SITE all_in_a_flood() { EACH(BLOCK) keep(malloc(BLOCK)); }

NATIVE(void, flood) {
    flooding();
    all_in_a_flood();
    last = nullptr;
}

NATIVE(jint, redirected) {
    Dl_info allocator, found;
    dladdr(reinterpret_cast<void *>(malloc_usable_size), &allocator);
    int count = 0;
    for (void *address : {dlsym(RTLD_DEFAULT, "malloc"), reinterpret_cast<void *>(free), reinterpret_cast<void *>(release)}) {
        count += !dladdr(address, &found) || found.dli_fbase != allocator.dli_fbase;
    }
    return count;
}
