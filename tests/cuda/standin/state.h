/* What the parts of the stand-in driver share. The entry point X runs do_X under one lock. */
#pragma once

#pragma GCC visibility push(default)
#include "observer.h"
#pragma GCC visibility pop

#include "machine.h"

#define CALL(name, id, needs, ...) CUresult do_##name(PARAMETERS(__VA_ARGS__));
#define STREAM_CALL(name, id, suffix, suffix_id, ...) CUresult do_##name(PARAMETERS(__VA_ARGS__));
#include "../calls.h"
CUresult do_cuCtxSynchronize(void);

enum { MIB = 1 << 20, GRANULE_BYTES = 2 * MIB, PACKING_BYTES = 512 };

extern _Thread_local struct caller {
    CUcontext context;
    bool per_thread; /* the call is a _ptds or _ptsz form */
    uint32_t correlation;
    uint64_t return_ns; /* the call blocks until then */
} caller;

struct block {
    CUdeviceptr address;
    size_t bytes;
    enum memory_kind kind;
    CUdevice device;
    CUcontext owner;     /* NULL if it outlives contexts */
    size_t mapped_bytes; /* of a mapping of its own */
    bool packed, migrated;
    CUmemoryPool pool;
    struct handle *handle;
};

static inline size_t round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

static inline uint64_t later(uint64_t one_ns, uint64_t other_ns)
{
    return one_ns > other_ns ? one_ns : other_ns;
}

/* entry.c */
extern bool initialized;
void emit(const union record *record);
/* These two run other people's code, so they drop the lock meanwhile. */
void announce(uint32_t id, CUcontext context);
void inject(void);
void take_time(uint64_t duration_ns);
void *new_zeroed(size_t bytes);

/* contexts.c */
bool is_device(CUdevice device);
/* Takes physical memory, or with a negative count gives it back. False if too little is free. */
bool charge(CUdevice device, int64_t bytes);

/* blocks.c. A pointer to a block lasts until the next is added or removed. */
CUdeviceptr reserve_addresses(size_t bytes, int protection);
void block_add(struct block block);
void block_remove(struct block *block);
/* The lowest block that overlaps the range, or NULL. */
struct block *block_within(CUdeviceptr start, size_t bytes);
struct block *block_at(CUdeviceptr address);
/* The lowest free place in the range, or 0. */
CUdeviceptr first_fit(CUdeviceptr start, size_t range_bytes, size_t bytes);

/* memory.c, pools.c and streams.c */
void free_blocks_of(CUcontext context);
void shrink_pools(void);
bool is_capturing(CUstream stream);
/* Queues the record's work on the stream, or adds it to the graph being captured. Returns when it ends. */
uint64_t submit(CUstream stream, union record record, uint64_t duration_ns);
