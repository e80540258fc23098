#include "system/nvml.h"

#include "base/array.h"
#include "base/error.h"

#include <ctype.h>
#include <dlfcn.h>
#include <string.h>

struct nvml_process {
    uint32_t pid;
    uint64_t bytes;
    uint32_t instances[2];
};

/* Each is "nvml" and its name here. The library stays loaded, and is started once. */
#define FUNCTIONS(X)                                                                                         \
    X(Init_v2, void)                                                                                         \
    X(DeviceGetCount_v2, unsigned *)                                                                         \
    X(DeviceGetHandleByIndex_v2, unsigned, void **)                                                          \
    X(DeviceGetName, void *, char *, unsigned)                                                               \
    X(DeviceGetUUID, void *, char *, unsigned)                                                               \
    X(DeviceGetMemoryInfo, void *, struct nvml_memory *)                                                     \
    X(DeviceGetComputeRunningProcesses_v3, void *, unsigned *, struct nvml_process *)                        \
    X(DeviceGetMaxPcieLinkGeneration, void *, unsigned *)                                                    \
    X(DeviceGetMaxPcieLinkWidth, void *, unsigned *)
#define FIELD(name, ...) int (*name)(__VA_ARGS__);

static struct {
    FUNCTIONS(FIELD)
} nvml;

static bool start(void)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return fail("NVIDIA's driver is not installed, or its libnvidia-ml.so.1 is not on the library path");
    const char *(*describe)(int) = dlsym(library, "nvmlErrorString");
    bool is_whole = describe;
#define FIND(name, ...) is_whole &= (nvml.name = dlsym(library, "nvml" #name)) != NULL;
    FUNCTIONS(FIND)
    if (!is_whole)
        return fail("NVIDIA's driver is older than release 510");
    int error = nvml.Init_v2();
    return !error || fail("NVML cannot start: %s", describe(error));
}

/* "GPU-7ad8b9c3-0a94-..." */
static void read_uuid(struct nvml_device *device)
{
    char text[96] = "";
    nvml.DeviceGetUUID(device->handle, text, sizeof text - 1);
    const char *at = text + strcspn(text, "-");
    for (size_t i = 0; i < sizeof device->uuid && *at; i++, at += 2) {
        at += *at == '-';
        if (!isxdigit((unsigned char)at[0]) || !isxdigit((unsigned char)at[1]))
            return;
        device->uuid[i] = strtol((char[]){at[0], at[1], 0}, NULL, 16);
    }
}

static int64_t read_link(void *handle)
{
    /* A lane's megabytes a second, after its encoding, by generation. */
    static const int64_t LANE[] = {0, 250, 500, 985, 1969, 3938, 7563};
    unsigned generation, lanes;
    if (nvml.DeviceGetMaxPcieLinkGeneration(handle, &generation) ||
        nvml.DeviceGetMaxPcieLinkWidth(handle, &lanes) || !generation || generation >= COUNT_OF(LANE) ||
        lanes <= 1)
        return -1; /* where the real link is NVLink, PCIe has one lane */
    return LANE[generation] * lanes * 1000000;
}

bool nvml_open(struct nvml_device **devices)
{
    static bool has_started;
    unsigned count = 0;
    if (!has_started && !(has_started = start()))
        return false;
    nvml.DeviceGetCount_v2(&count);
    for (unsigned i = 0; i < count; i++) {
        struct nvml_device device = {0};
        if (nvml.DeviceGetHandleByIndex_v2(i, &device.handle) != 0)
            continue;
        nvml.DeviceGetName(device.handle, device.name, sizeof device.name - 1);
        read_uuid(&device);
        device.link_bytes_per_second = read_link(device.handle);
        arrput(*devices, device);
    }
    return *devices || fail("NVIDIA's driver sees no GPU");
}

bool nvml_read_memory(const struct nvml_device *device, struct nvml_memory *memory)
{
    return nvml.DeviceGetMemoryInfo(device->handle, memory) == 0;
}

struct nvml_charge *nvml_read_charges(const struct nvml_device *device)
{
    struct nvml_process processes[256];
    unsigned count = COUNT_OF(processes);
    struct nvml_charge *charges = NULL;
    if (nvml.DeviceGetComputeRunningProcesses_v3(device->handle, &count, processes) != 0)
        return NULL;
    for (unsigned i = 0; i < count && i < COUNT_OF(processes); i++)
        arrput(charges, ((struct nvml_charge){(int)processes[i].pid, (int64_t)processes[i].bytes}));
    return charges;
}
