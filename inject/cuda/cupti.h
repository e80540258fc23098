/* The little of CUPTI that memgazer uses, loaded at run time. The structs are the beginnings of CUPTI's,
 * which have only grown at their ends since CUDA 11. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CUPTI_TAKEN = 39 };
enum { CUPTI_DRIVER_DOMAIN = 1, CUPTI_RESOURCE_DOMAIN = 3 };
enum { CUPTI_CONTEXT_ENDING = 2 };
enum {
    CUPTI_COPY = 1,
    CUPTI_KERNEL = 10,
    CUPTI_PEER_COPY = 22,
    CUPTI_MIGRATION = 25,
    CUPTI_BLOCK = 49,
    CUPTI_POOL = 50
};

struct cupti_call {
    uint32_t is_return;
    const char *name;
    const void *arguments; /* as a struct of them would be laid out */
    const int32_t *result;
    const char *symbol;
    void *context;
    uint32_t context_id;
    uint64_t *note; /* kept from the entry to the return */
    uint32_t correlation;
};

struct cupti_copy {
    uint32_t kind;
    uint8_t direction, source_memory, target_memory, flags;
    uint64_t bytes, start_ns, end_ns;
    uint32_t device, context, stream;
    union {
        struct __attribute__((packed)) {
            uint32_t correlation, unused[6], graph, more_unused[3];
            uint64_t count; /* from CUDA 12.8 on */
        } plain;
        struct {
            uint32_t unused[4], correlation, more_unused[4], graph;
        } peer;
    };
};

struct cupti_kernel {
    uint32_t kind, unused[3];
    uint64_t start_ns, end_ns, completed_ns;
    uint32_t device, context, stream, shape[10], correlation;
    uint64_t grid;
    const char *name;
    uint32_t more_unused[11], graph;
};

struct cupti_migration {
    uint32_t kind, counter;
    uint64_t bytes, start_ns, end_ns, address;
    uint32_t source, target;
};

struct cupti_pool {
    uint32_t kind, operation, type, correlation, pid, device;
    uint64_t kept_bytes, address, bytes;
};

/* An allocation or a free. Only this tells when a pool has grown. */
struct cupti_block {
    uint32_t kind, unused[12], device, more_unused[6], pool_type;
    uint64_t pool, release_threshold, pool_bytes;
};

struct cupti_migration_setting {
    uint32_t scope, counter, device, is_on;
};

_Static_assert(offsetof(struct cupti_copy, plain.graph) == 72 &&
                   offsetof(struct cupti_copy, plain.count) == 88 &&
                   offsetof(struct cupti_kernel, graph) == 156 && offsetof(struct cupti_pool, bytes) == 40 &&
                   offsetof(struct cupti_block, pool) == 88,
               "as in CUPTI's headers");

typedef void cupti_callback(void *data, int domain, uint32_t id, const void *details);
typedef void cupti_buffer_giver(uint8_t **buffer, size_t *bytes, size_t *most_records);
typedef void cupti_buffer_taker(void *context, uint32_t stream, uint8_t *buffer, size_t bytes,
                                size_t used_bytes);

/* Each is "cupti" and its name here, and returns 0 or an error. */
#define CUPTI_FUNCTIONS(X)                                                                                   \
    X(GetVersion, uint32_t *)                                                                                \
    X(Subscribe, void **, cupti_callback *, void *)                                                          \
    X(Unsubscribe, void *)                                                                                   \
    X(EnableCallback, uint32_t, void *, int, uint32_t)                                                       \
    X(GetCallbackName, int, uint32_t, const char **)                                                         \
    X(GetDeviceId, void *, uint32_t *)                                                                       \
    X(ActivityRegisterCallbacks, cupti_buffer_giver *, cupti_buffer_taker *)                                 \
    X(ActivityEnable, int)                                                                                   \
    X(ActivityDisable, int)                                                                                  \
    X(ActivityGetNextRecord, uint8_t *, size_t, const uint32_t **)                                           \
    X(ActivityGetNumDroppedRecords, void *, uint32_t, size_t *)                                              \
    X(ActivityFlushAll, uint32_t)                                                                            \
    X(ActivityConfigureUnifiedMemoryCounter, const struct cupti_migration_setting *, uint32_t)

#define CUPTI_FIELD(name, ...) int (*name)(__VA_ARGS__);

extern struct cupti {
    void *library;
    uint32_t version;
    CUPTI_FUNCTIONS(CUPTI_FIELD)
} cupti;

/* Fills `cupti` from each copy that it finds in turn, the program's own first, until `use` returns true.
 * False if there was none at all. */
bool cupti_try_each(bool (*use)(void));
/* Whether CUPTI is among the callers: the program is then starting it. */
bool cupti_is_calling(void);
