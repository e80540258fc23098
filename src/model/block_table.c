#include "model/block_table.h"

#include "base/array.h"

enum { FIRST_BUCKETS = 256, ALIGNMENT_BITS = 5, NEIGHBOURHOOD_BITS = 14 };

static uint32_t *bucket_of(const struct block_table *table, uint64_t address)
{
    uint64_t scatter = (address >> NEIGHBOURHOOD_BITS) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    return &table->buckets[(scatter + (address >> ALIGNMENT_BITS)) & (table->bucket_count - 1)];
}

void block_table_release(struct block_table *table)
{
    arrfree(table->entries);
    free(table->buckets);
    *table = (struct block_table){0};
}

struct ledger_block *block_table_find(const struct block_table *table, uint64_t address)
{
    uint32_t link = table->buckets ? *bucket_of(table, address) : 0;
    while (link && table->entries[link - 1].address != address)
        link = table->entries[link - 1].next;
    return link ? &table->entries[link - 1] : NULL;
}

static void link_in(struct block_table *table, uint32_t link)
{
    uint32_t *bucket = bucket_of(table, table->entries[link - 1].address);
    table->entries[link - 1].next = *bucket;
    *bucket = link;
}

/* No entry is vacant. */
static void grow(struct block_table *table)
{
    free(table->buckets);
    table->bucket_count = table->bucket_count ? 4 * table->bucket_count : FIRST_BUCKETS;
    table->buckets = xcalloc(table->bucket_count, sizeof *table->buckets);
    for (uint32_t link = 1; link <= arrlenu(table->entries); link++)
        link_in(table, link);
}

void block_table_add(struct block_table *table, struct ledger_block block)
{
    uint32_t link = table->vacant;
    if (link) {
        table->vacant = table->entries[link - 1].next;
        table->entries[link - 1] = block;
    } else {
        if (arrlenu(table->entries) >= table->bucket_count)
            grow(table);
        arrput(table->entries, block);
        link = arrlenu(table->entries);
    }
    link_in(table, link);
}

void block_table_remove(struct block_table *table, struct ledger_block *block)
{
    uint32_t link = block - table->entries + 1, *from = bucket_of(table, block->address);
    while (*from != link)
        from = &table->entries[*from - 1].next;
    *from = block->next;
    *block = (struct ledger_block){.next = table->vacant};
    table->vacant = link;
}
