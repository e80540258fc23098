#include "symbols/frame_tables.h"

#include "base/array.h"

struct kept_row {
    uint64_t key; /* the address */
    Dwarf_Frame *value;
};

struct frame_tables {
    Elf *elf, *debug_elf;
    Dwarf_CFI *eh_frame;
    bool sought_debug;
    Dwarf *debug_frame;
    struct kept_row *kept;
};

struct frame_tables *frame_tables_read(const struct held_file *file)
{
    struct frame_tables *tables = NEW(tables);
    AUTO_READER struct elf_reader reader = elf_reader_open(file);
    tables->eh_frame = reader.elf ? dwarf_getcfi_elf(reader.elf) : NULL;
    tables->elf = elf_reader_keep(&reader);
    return tables;
}

static bool read_debug_frame(struct frame_tables *tables, const struct held_file *file)
{
    AUTO_READER struct elf_reader reader = elf_reader_open(file);
    tables->debug_frame = dwarf_begin_sections(reader.elf, (const char *const[]){"frame", NULL});
    if (tables->debug_frame)
        tables->debug_elf = elf_reader_keep(&reader);
    return tables->debug_frame;
}

void frame_tables_add_debug(struct frame_tables *tables, const struct held_file *file,
                            const struct held_file *debug_file)
{
    if (!tables->sought_debug && !read_debug_frame(tables, file))
        read_debug_frame(tables, debug_file);
    tables->sought_debug = true;
}

void frame_tables_free(struct frame_tables *tables)
{
    if (!tables)
        return;
    for (int i = 0; i < hmlen(tables->kept); i++)
        free(tables->kept[i].value);
    hmfree(tables->kept);
    if (tables->eh_frame)
        dwarf_cfi_end(tables->eh_frame);
    dwarf_end(tables->debug_frame);
    elf_end(tables->elf);
    elf_end(tables->debug_elf);
    free(tables);
}

Dwarf_Frame *frame_tables_find(struct frame_tables *tables, uint64_t address, bool keep)
{
    Dwarf_Frame *row = keep ? hmget(tables->kept, address) : NULL;
    if (row)
        return row;
    if (dwarf_cfi_addrframe(tables->eh_frame, address, &row) &&
        dwarf_cfi_addrframe(dwarf_getcfi(tables->debug_frame), address, &row))
        return NULL;
    if (keep)
        hmput(tables->kept, address, row);
    return row;
}
