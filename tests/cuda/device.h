/* What the CUDA test programs share: a context, two kernels, and the choice of a case by its name. */
#pragma once

#include "driver.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define CHECK(call) check(call, #call)

struct test_case {
    const char *name;
    void (*run)(void);
};

extern CUfunction spin_kernel, touch_kernel;

/* Ends the program with status 1 unless the call succeeded. */
void check(CUresult result, const char *call);
/* Runs the case of that name from a table that ends with an empty row. */
void run_case(const struct test_case *cases, const char *name);

/* Makes the first device's primary context current, and loads the kernels. */
CUcontext open_device(void);
CUstream new_stream(void);
CUmemoryPool keep_default_pool(void);
/* Launches a kernel that runs for so long. */
void spin(CUstream stream, uint64_t duration_ns);
/* Launches a kernel that writes to each page. */
void touch(CUstream stream, CUdeviceptr address, size_t bytes);

uint64_t now_ns(void);
void sleep_until(uint64_t time_ns);
