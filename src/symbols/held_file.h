/* A file kept within reach whatever becomes of its name. It is read and never mapped for reading, so
 * truncating it cannot raise SIGBUS; once it has changed, it reads as missing. Every function accepts NULL.
 */
#pragma once

#include "base/alloc.h"

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

struct held_file;

/* Takes `fd`; NULL for -1. */
struct held_file *held_file_create(int fd);
/* For an image that is in memory. */
struct held_file *held_file_from_bytes(const void *bytes, size_t size);
void held_file_free(struct held_file *file);
DEFINE_AUTO(held_file, held_file_free)

/* Whether `fd` is this file, with the contents that it had. */
bool held_file_is(const struct held_file *file, int fd);
bool held_file_is_intact(const struct held_file *file);
/* How many bytes it could read. */
size_t held_file_read(const struct held_file *file, uint64_t offset, void *bytes, size_t size);

/* libelf reads a section when it is first asked for, which works until the reader is closed. */
struct elf_reader {
    Elf *elf; /* NULL if the file is missing or no ELF file */
    int fd;
};

struct elf_reader elf_reader_open(const struct held_file *file);
/* Closes the reader but keeps what it has read, until elf_end. */
Elf *elf_reader_keep(struct elf_reader *reader);
void elf_reader_close(struct elf_reader *reader);
#define AUTO_READER __attribute__((cleanup(elf_reader_close)))
