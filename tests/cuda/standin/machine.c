#include "machine.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* A tenant locks one byte of the file, so the kernel frees its place however it dies. */
static int state_fd;
static struct tenant *tenants, *self;

static long setting(const char *name, long fallback, long most)
{
    const char *text = getenv(name);
    char *end;
    long value = text ? strtol(text, &end, 10) : fallback;
    if (text && (end == text || *end || value < 0 || value > most))
        errx(2, "%s must be a number from 0 to %ld", name, most);
    return value;
}

int machine_devices(void)
{
    return setting("CUDA_STANDIN_DEVICES", 1, MAX_DEVICES);
}

uint64_t machine_device_bytes(void)
{
    return (uint64_t)setting("CUDA_STANDIN_MIB", 80 << 10, 1 << 20) << 20;
}

void machine_uuid(int device, uint8_t uuid[UUID_BYTES])
{
    for (int i = 0; i < UUID_BYTES; i++)
        uuid[i] = 0x11 * i + device;
}

void machine_open(void)
{
    if (tenants)
        return;
    const char *path = getenv("CUDA_STANDIN_STATE");
    size_t bytes = MAX_TENANTS * sizeof *tenants;
    state_fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666) : memfd_create("standin", MFD_CLOEXEC);
    if (state_fd < 0 || ftruncate(state_fd, bytes))
        err(2, "cannot open the stand-in's state");
    tenants = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, state_fd, 0);
    if (tenants == MAP_FAILED)
        err(2, "cannot map the stand-in's state");
}

static struct flock lock_of(int place)
{
    return (struct flock){.l_type = F_WRLCK, .l_start = place, .l_len = 1};
}

struct tenant *machine_join(void)
{
    machine_open();
    for (int place = 0; place < MAX_TENANTS; place++) {
        struct flock lock = lock_of(place);
        if (!tenants[place].pid && fcntl(state_fd, F_OFD_SETLK, &lock) == 0) {
            self = &tenants[place];
            self->pid = getpid();
            return self;
        }
    }
    errx(2, "more than %d processes have used this CUDA_STANDIN_STATE", MAX_TENANTS);
}

const struct tenant *machine_tenant(int place)
{
    struct flock lock = lock_of(place);
    if (&tenants[place] == self)
        return self;
    bool held = tenants[place].pid && fcntl(state_fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    return held ? &tenants[place] : NULL;
}

uint64_t machine_used_bytes(int device)
{
    uint64_t bytes = 0;
    for (int place = 0; place < MAX_TENANTS; place++) {
        const struct tenant *tenant = machine_tenant(place);
        bytes += tenant ? tenant->used_bytes[device] : 0;
    }
    return bytes;
}
