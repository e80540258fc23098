#include "model/ledger.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/search.h"

#include <sys/param.h>

static const int64_t FIRST_WINDOW_NS = 16 * NS_PER_MS;

void ledger_init(struct ledger *ledger, int64_t start_ns)
{
    *ledger = (struct ledger){.peak_ns = start_ns,
                              .start_ns = start_ns,
                              .window_ns = FIRST_WINDOW_NS,
                              .window_end_ns = start_ns + FIRST_WINDOW_NS};
}

void ledger_release(struct ledger *ledger)
{
    for (ptrdiff_t i = 0; i < hmlen(ledger->sites); i++) {
        free(ledger->sites[i].value->floors);
        free(ledger->sites[i].value);
    }
    hmfree(ledger->sites);
    block_table_release(&ledger->blocks);
    arrfree(ledger->ranges);
}

struct ledger_site *ledger_site(struct ledger *ledger, struct site_key key)
{
    struct ledger_site **recent = &ledger->recent_sites[(uint64_t)key.stack % COUNT_OF(ledger->recent_sites)];
    if (*recent && (*recent)->key.stack == key.stack && (*recent)->key.kind == key.kind)
        return *recent;
    struct ledger_site *site = hmget(ledger->sites, key);
    if (!site) {
        site = NEW(site);
        site->key = key;
        hmput(ledger->sites, key, site);
    }
    return *recent = site;
}

static void end_window(struct ledger *ledger)
{
    bool is_full = ++ledger->windows == LEAK_WINDOWS;
    for (ptrdiff_t i = 0; i < hmlen(ledger->sites); i++) {
        struct ledger_site *site = ledger->sites[i].value;
        if (site->floor_bytes && !site->floors)
            site->floors = xcalloc(LEAK_WINDOWS, sizeof *site->floors);
        if (site->floors)
            site->floors[ledger->windows - 1] = site->floor_bytes;
        if (site->floors && is_full)
            leak_merge_floors(site->floors);
        site->floor_bytes = site->live_bytes;
    }
    if (is_full) {
        ledger->windows /= 2;
        ledger->window_ns *= 2;
        ledger->unknown_frees_then[0] = ledger->unknown_frees_then[1];
        ledger->unknown_frees_then[1] = ledger->totals.unknown_frees;
    }
    ledger->window_end_ns += ledger->window_ns;
}

void ledger_advance(struct ledger *ledger, int64_t time_ns)
{
    while (time_ns >= ledger->window_end_ns)
        end_window(ledger);
}

static void note_level(struct ledger *ledger, int64_t bytes, int64_t time_ns)
{
    ledger->high_bytes = MAX(ledger->high_bytes, bytes);
    if (bytes > ledger->peak_bytes) {
        ledger->peak_bytes = bytes;
        ledger->peak_ns = time_ns;
        ledger->peaks++;
    }
}

/* A site that has not changed since the peak still has what it had then, so a new peak copies nothing. */
int64_t ledger_bytes_at_peak(const struct ledger *ledger, const struct ledger_site *site)
{
    return site->peaks_seen == ledger->peaks ? site->bytes_at_peak : site->live_bytes;
}

static void change_site(struct ledger *ledger, struct ledger_site *site, int64_t bytes, double blocks)
{
    site->bytes_at_peak = ledger_bytes_at_peak(ledger, site);
    site->peaks_seen = ledger->peaks;
    site->live_bytes += bytes;
    site->live_blocks += blocks;
    site->freed_bytes -= MIN(bytes, 0);
    site->floor_bytes = MIN(site->floor_bytes, site->live_bytes);
}

/* Sampling takes an empty block as one byte. */
static double blocks_meant(int64_t bytes, int64_t weight_bytes)
{
    return !weight_bytes || weight_bytes == bytes ? 1 : (double)weight_bytes / (double)MAX(bytes, 1);
}

static int64_t bytes_meant(int64_t bytes, int64_t weight_bytes)
{
    return bytes && weight_bytes ? weight_bytes : bytes;
}

static struct ledger_block open_block(struct ledger *ledger, const struct allocation *allocation)
{
    struct ledger_site *site = allocation->site;
    int64_t bytes = bytes_meant(allocation->bytes, allocation->weight_bytes);
    double blocks = blocks_meant(allocation->bytes, allocation->weight_bytes);
    ledger_advance(ledger, allocation->time_ns);
    change_site(ledger, site, bytes, blocks);
    site->tally.allocations += blocks;
    site->tally.allocated_bytes += bytes;
    ledger->is_sampled |= blocks != 1;
    ledger->totals.allocations++;
    ledger->totals.allocated_bytes += allocation->bytes;
    ledger->live_bytes += allocation->bytes;
    note_level(ledger, ledger->live_bytes, allocation->time_ns);
    return (struct ledger_block){
        allocation->address, allocation->bytes, allocation->weight_bytes, allocation->time_ns, site,
        allocation->tag};
}

static void close_block(struct ledger *ledger, const struct ledger_block *block, int64_t time_ns)
{
    struct site_tally *tally = &block->site->tally;
    double blocks = blocks_meant(block->bytes, block->weight_bytes);
    int64_t life_ns = MAX(time_ns - block->born_ns, 0);
    ledger_advance(ledger, time_ns);
    change_site(ledger, block->site, -bytes_meant(block->bytes, block->weight_bytes), -blocks);
    tally->frees += blocks;
    tally->short_lived += life_ns < SHORT_LIFE_NS ? blocks : 0;
    tally->lifetime_ns += blocks * (double)life_ns;
    tally->longest_life_ns = MAX(tally->longest_life_ns, life_ns);
    int decade = 0;
    for (int64_t limit_ns = NS_PER_US; life_ns >= limit_ns && decade < LIFETIME_DECADES - 1; limit_ns *= 10)
        decade++;
    ledger->lifetimes[decade] += blocks;
    ledger->totals.frees++;
    ledger->live_bytes -= block->bytes;
}

void ledger_add(struct ledger *ledger, const struct allocation *allocation)
{
    struct ledger_block *stale = block_table_find(&ledger->blocks, allocation->address);
    if (stale) {
        close_block(ledger, stale, allocation->time_ns);
        block_table_remove(&ledger->blocks, stale);
    }
    block_table_add(&ledger->blocks, open_block(ledger, allocation));
}

int64_t ledger_remove(struct ledger *ledger, uint64_t address, int64_t time_ns, int64_t began_ns)
{
    struct ledger_block *block = block_table_find(&ledger->blocks, address);
    ledger->totals.unknown_frees += !block;
    if (!block || (began_ns && block->born_ns > began_ns))
        return -1;
    int64_t bytes = block->bytes;
    close_block(ledger, block, time_ns);
    block_table_remove(&ledger->blocks, block);
    return bytes;
}

void ledger_note_resize(const struct allocation *allocation, int64_t old_bytes, bool has_moved)
{
    if (old_bytes < 0 || allocation->bytes <= old_bytes)
        return;
    struct site_tally *tally = &allocation->site->tally;
    double blocks = blocks_meant(allocation->bytes, allocation->weight_bytes);
    tally->regrowths += blocks;
    tally->grown_bytes += blocks * (double)(allocation->bytes - old_bytes);
    tally->carried_bytes += blocks * (double)old_bytes;
    tally->moved_bytes += has_moved ? blocks * (double)old_bytes : 0;
}

/* The place of the first range that ends after the address. */
static ptrdiff_t find_range(const struct ledger *ledger, uint64_t address)
{
    return FIRST_NOT(each, ledger->ranges, arrlen(ledger->ranges), each->address + each->bytes <= address);
}

void ledger_add_range(struct ledger *ledger, const struct allocation *allocation)
{
    ledger_remove_range(ledger, allocation->address, allocation->bytes, allocation->time_ns, 0);
    struct ledger_block block = open_block(ledger, allocation);
    ptrdiff_t place = find_range(ledger, block.address);
    arrins(ledger->ranges, place, block);
}

const struct ledger_block *ledger_range_at(const struct ledger *ledger, uint64_t address)
{
    ptrdiff_t place = find_range(ledger, address);
    return place < arrlen(ledger->ranges) && ledger->ranges[place].address <= address ? &ledger->ranges[place]
                                                                                      : NULL;
}

/* Returns how many pieces are left of it. */
static int cut_range(struct ledger *ledger, ptrdiff_t place, uint64_t start, uint64_t end, int64_t time_ns)
{
    struct ledger_block whole = ledger->ranges[place], before = whole, after = whole;
    before.bytes = (int64_t)(start - whole.address);
    after.address = end;
    after.bytes = (int64_t)(whole.address + whole.bytes - end);
    arrdel(ledger->ranges, place);
    if (after.bytes)
        arrins(ledger->ranges, place, after);
    if (before.bytes)
        arrins(ledger->ranges, place, before);
    int pieces = !!before.bytes + !!after.bytes;
    if (pieces) {
        ledger_advance(ledger, time_ns);
        change_site(ledger, whole.site, -(int64_t)(end - start), pieces - 1);
        ledger->live_bytes -= (int64_t)(end - start);
    } else {
        close_block(ledger, &whole, time_ns);
    }
    return pieces;
}

int64_t ledger_remove_range(struct ledger *ledger, uint64_t address, int64_t bytes, int64_t time_ns,
                            int64_t began_ns)
{
    uint64_t end = address + bytes;
    int64_t before = ledger->live_bytes;
    for (ptrdiff_t i = find_range(ledger, address);
         bytes > 0 && i < arrlen(ledger->ranges) && ledger->ranges[i].address < end;) {
        const struct ledger_block *range = &ledger->ranges[i];
        if (began_ns && range->born_ns > began_ns)
            i++;
        else
            i += cut_range(ledger, i, MAX(address, range->address), MIN(end, range->address + range->bytes),
                           time_ns);
    }
    return before - ledger->live_bytes;
}

void ledger_drift(struct ledger *ledger, int64_t rise, int64_t change, int64_t time_ns)
{
    note_level(ledger, ledger->live_bytes + rise, time_ns);
    ledger->live_bytes += change;
}

/* A cache that replaces blocks from before the ledger seems to grow until it has replaced them all. */
static bool may_be_replacing(const struct ledger *ledger, const struct ledger_site *site)
{
    return 3 * (double)(ledger->totals.unknown_frees - ledger->unknown_frees_then[0]) > site->live_blocks;
}

bool ledger_find_leak(const struct ledger *ledger, const struct ledger_site *site, struct leak *leak)
{
    return site->floors && !may_be_replacing(ledger, site) &&
           leak_find(site->floors, ledger->windows, ledger->window_ns, site->live_bytes, leak);
}

bool ledger_site_mostly_keeps(const struct ledger_site *site)
{
    return site->live_bytes > site->freed_bytes;
}
