/* As much of the CUDA driver API as the tests use, so that they build without a toolkit.
 * With PER_THREAD_STREAM, calls go to the _ptds and _ptsz forms. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef int CUresult, CUdevice;
typedef uint64_t CUdeviceptr, CUarray, CUmemHandle;
typedef struct context *CUcontext;
typedef struct stream *CUstream;
typedef struct event *CUevent;
typedef struct pool *CUmemoryPool;
typedef struct graph *CUgraph;
typedef const char *CUmodule, *CUfunction;

enum {
    CUDA_SUCCESS = 0,
    CUDA_INVALID_VALUE = 1,
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_NOT_INITIALIZED = 3,
    CUDA_NO_DEVICE = 100,
    CUDA_INVALID_DEVICE = 101,
    CUDA_INVALID_CONTEXT = 201,
    CUDA_NOT_FOUND = 500,
    CUDA_NOT_READY = 600,
    CUDA_NOT_DURING_CAPTURE = 900,
};

enum {
    CU_DEVICE_CPU = -1,
    CU_STREAM_NON_BLOCKING = 1,
    CU_ATTACH_GLOBAL = 1,
    CU_MEMORY_HOST = 1,
    CU_MEMORY_DEVICE = 2,
    CU_ALLOCATION_PINNED = 1,
    CU_LOCATION_DEVICE = 1,
    CU_ACCESS_READ_WRITE = 3,
    CU_FORMAT_FLOAT = 0x20,
    CU_POOL_RELEASE_THRESHOLD = 4,
    CU_POOL_RESERVED_BYTES = 5,
};

struct cu_copy_side {
    size_t x_bytes, y;
    int memory;
    void *host;
    CUdeviceptr device;
    CUarray array;
    size_t pitch_bytes;
};

struct cu_copy_2d {
    struct cu_copy_side from, to;
    size_t width_bytes, height;
};

struct cu_array_2d {
    size_t width, height;
    unsigned format, channels;
};

struct cu_array_3d {
    size_t width, height, depth;
    unsigned format, channels, flags;
};

/* The properties of a pool, and in its first 32 bytes those of a virtual-memory handle. */
struct cu_properties {
    int type, handle_types, location_type, device;
    char zeros[72];
};

struct cu_access {
    int location_type, device, flags;
};

struct cu_launch {
    unsigned grid[3], block[3], shared_bytes;
    CUstream stream;
    void *attributes;
    unsigned attribute_count;
};

/* EACH(F, (a, b), (c, d)) is F(a, b) F(c, d), for up to 16 pairs. */
#define EACH(F, ...) RESCAN(RESCAN(RESCAN(RESCAN(__VA_OPT__(EACH_STEP(F, __VA_ARGS__))))))
#define EACH_STEP(F, pair, ...) F pair __VA_OPT__(EACH_AGAIN NO_ARGUMENTS(F, __VA_ARGS__))
#define EACH_AGAIN() EACH_STEP
#define NO_ARGUMENTS ()
#define RESCAN(...) SCAN(SCAN(SCAN(__VA_ARGS__)))
#define SCAN(...) __VA_ARGS__
#define BUT_FIRST(...) BUT_FIRST_OF(__VA_ARGS__)
#define BUT_FIRST_OF(first, ...) __VA_ARGS__
#define AS_PARAMETER(type, name) , type name
#define PARAMETERS(...) BUT_FIRST(EACH(AS_PARAMETER, __VA_ARGS__))

#ifdef PER_THREAD_STREAM
#define STREAM_CALL(name, id, suffix, suffix_id, ...)                                                        \
    CUresult name(PARAMETERS(__VA_ARGS__)) __asm__(#name #suffix);
#else
#define STREAM_CALL(name, id, suffix, suffix_id, ...) CUresult name(PARAMETERS(__VA_ARGS__));
#endif
#define CALL(name, id, needs, ...) CUresult name(PARAMETERS(__VA_ARGS__));
#include "calls.h"

CUresult cuCtxSynchronize(void);
