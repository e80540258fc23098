/* A module's call frame information, as libdw reads it. */
#pragma once

#include "symbols/layout.h"

struct frame_tables;

/* Reads .eh_frame. */
struct frame_tables *frame_tables_read(const struct held_file *file);
/* Adds the .debug_frame of the first file that has one, and no other DWARF. Only the first call counts. */
void frame_tables_add_debug(struct frame_tables *tables, const struct held_file *file,
                            const struct held_file *debug_file);
void frame_tables_free(struct frame_tables *tables);

/* The row for the address, or NULL. The tables own it with `keep`, and the caller without. */
Dwarf_Frame *frame_tables_find(struct frame_tables *tables, uint64_t address, bool keep);
