/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
#include "startup.h"

#include "core.h"

#include <elf.h>
#include <linux/memfd.h>
#include <linux/mman.h>

enum { LARGE_MAPPING_BYTES = 4 << 20 };

static const HChar NO_PATH[] = "";

/* The core will not start unless a launcher has named itself. There is none: exec.c does its work. */
HChar *WRAPPED(getenv)(const HChar *name)
{
    static HChar launcher[] = "/proc/self/exe";
    return VG_(strcmp)(name, "VALGRIND_LAUNCHER") ? REAL(getenv)(name) : launcher;
}

/* The core keeps its copies of /proc/self/cmdline and auxv in temporary files. These two put them in
 * memory, so that no folder need be writable. */
Int WRAPPED(mkstemp)(const HChar *part_of_name, HChar *path)
{
    VG_(strcpy)(path, NO_PATH);
    Int fd = system_call(SYS_memfd_create, (UWord)part_of_name, MFD_CLOEXEC, 0, 0);
    return fd < 0 ? -1 : VG_(safe_fd)(fd);
}

Int WRAPPED(unlink)(const HChar *path)
{
    return VG_(strcmp)(path, NO_PATH) ? REAL(unlink)(path) : 0;
}

/* Reads no symbols or debug information, which would take most of a short run. */
ULong WRAPPED(di_notify_mmap)(Addr address, Bool is_valgrinds, Int fd)
{
    return 0;
}

/* Translated code and the core's tables are large and densely used: huge pages save faults and TLB misses.
 * The program's own memory is left as it is. */
SysRes WRAPPED(am_mmap_anon_float_valgrind)(SizeT bytes)
{
    SysRes mapped = REAL(am_mmap_anon_float_valgrind)(bytes);
    if (!sr_isError(mapped) && bytes >= LARGE_MAPPING_BYTES)
        system_call(SYS_madvise, sr_Res(mapped), bytes, MADV_HUGEPAGE, 0);
    return mapped;
}

/* The new stack holds argc, the arguments, NULL, the environment, NULL and the auxiliary vector. Removing a
 * word moves the rest down, which leaves the stack pointer as it is. */
static void remove_word(HChar **word)
{
    UWord *end = VG_(client_auxv);
    while (*end != AT_NULL)
        end += 2;
    VG_(memmove)(word, word + 1, (Addr)(end + 2) - (Addr)(word + 1));
    VG_(client_auxv)--;
    if (word < VG_(client_envp))
        VG_(client_envp)--;
}

/* The core has put its library in front of LD_PRELOAD. This tool has no use for it. */
static void restore_preload(void)
{
    static const HChar NAME[] = "LD_PRELOAD=";
    for (HChar **entry = VG_(client_envp); *entry; entry++) {
        if (VG_(strncmp)(*entry, NAME, sizeof NAME - 1) != 0)
            continue;
        HChar *value = *entry + sizeof NAME - 1, *own = VG_(strchr)(value + VG_(strlen)(VG_(libdir)), ':');
        if (!own) {
            remove_word(entry);
            return;
        }
        VG_(memmove)(value, own + 1, VG_(strlen)(own));
    }
}

/* Returns the arguments. A script's are its interpreter's, then FILE, and no ARGV0. */
static HChar **restore_arguments(void)
{
    HChar **end = VG_(client_envp) - 1, **file = end - VG_(sizeXA)(VG_(args_for_client)) - 1, **first = file;
    while ((UWord)first[-1] != (UWord)(end - first))
        first--;
    remove_word(file == first ? file : file + 1);
    ((UWord *)first)[-1]--;
    return first;
}

static void rewrite_cmdline_file(HChar **arguments)
{
    system_call(SYS_ftruncate, VG_(cl_cmdline_fd), 0, 0, 0);
    VG_(lseek)(VG_(cl_cmdline_fd), 0, VKI_SEEK_SET);
    for (; *arguments; arguments++)
        VG_(write)(VG_(cl_cmdline_fd), *arguments, VG_(strlen)(*arguments) + 1);
}

void startup_restore_program(void)
{
    restore_preload();
    rewrite_cmdline_file(restore_arguments());
    VG_(prctl)(VKI_PR_SET_NAME, (UWord)VG_(basename)(VG_(args_the_exename)), 0, 0, 0);
}
