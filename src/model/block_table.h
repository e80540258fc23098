/* Blocks by address. Neighbours get neighbouring buckets, since a program allocates and frees them together:
 * with a million live blocks, a hash map that scatters them takes three times as long. It starts zeroed. */
#pragma once

#include <stdint.h>

struct ledger_block {
    uint64_t address;
    int64_t bytes, weight_bytes, born_ns;
    struct ledger_site *site; /* NULL in a vacant entry */
    uint32_t tag;             /* the caller's own */
    uint32_t next;            /* the table's own */
};

struct block_table {
    struct ledger_block *entries; /* array; a link is a place in it, plus 1 */
    uint32_t *buckets, bucket_count, vacant;
};

void block_table_release(struct block_table *table);
/* NULL if there is none. A pointer holds until the next block is added. */
struct ledger_block *block_table_find(const struct block_table *table, uint64_t address);
/* The address must be new. */
void block_table_add(struct block_table *table, struct ledger_block block);
void block_table_remove(struct block_table *table, struct ledger_block *block);
