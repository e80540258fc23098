#include "collect/data/stalls.h"

#include "base/array.h"
#include "base/clock.h"
#include "collect/data/loads.h"
#include "collect/data/tally.h"
#include "collect/heap/protocol.h"
#include "collect/maps/maps.h"
#include "collect/stacks/store.h"
#include "recording/query.h"
#include "symbols/access.h"

#include <string.h>

enum { SITES_KEPT = 1 << 16 };
static const int64_t LOAD_FRESH_NS = 20 * NS_PER_MS;

struct site {
    struct code_place key;
    struct access_site access;
    bool is_decoded; /* JIT code, and code with no known start, is not */
    bool is_shims;   /* memgazer's own code in the program */
    int64_t samples;
    row_id told_type; /* for which its loop's other fields are in the recording */
};

/* An instruction's latest precise sample. */
struct last_load {
    struct code_place key;
    int pid;
    uint64_t address;
    int64_t time_ns;
};

struct stalls {
    struct collect_context *context;
    struct owners owners;
    struct listings *listings;
    struct site *sites; /* map */
    struct stall_tally *tally;
    struct load_sum *loads;       /* map */
    struct last_load *last_loads; /* map, for one interval */
};

struct stalls *stalls_create(struct collect_context *context, int64_t period_ns)
{
    struct stalls *stalls = NEW(stalls);
    *stalls = (struct stalls){
        context,
        {context, data_objects_create(context->recording), type_store_create(context->recording)},
        listings_create()};
    stalls->tally = stall_tally_create(context->recording, stalls->owners.objects, period_ns);
    recording_set_integer(context->recording, "data.period_ns", period_ns);
    return stalls;
}

static void forget_sites(struct stalls *stalls)
{
    for (ptrdiff_t i = 0; i < hmlen(stalls->sites); i++)
        access_site_release(&stalls->sites[i].access);
    hmfree(stalls->sites);
}

void stalls_free(struct stalls *stalls)
{
    if (!stalls)
        return;
    forget_sites(stalls);
    hmfree(stalls->loads);
    hmfree(stalls->last_loads);
    stall_tally_free(stalls->tally);
    data_objects_free(stalls->owners.objects);
    type_store_free(stalls->owners.types);
    listings_free(stalls->listings);
    free(stalls);
}

static struct site *find_site(struct stalls *stalls, struct code_place place)
{
    if (hmgeti(stalls->sites, place) < 0) {
        if (hmlen(stalls->sites) >= SITES_KEPT)
            forget_sites(stalls);
        int line;
        const struct listing *listing = listings_find(stalls->listings, place.module, place.offset, &line);
        struct site site = {place, .is_decoded = listing,
                            .is_shims =
                                place.module && !strcmp(basename(module_path(place.module)), HEAP_SHIM_FILE)};
        if (listing)
            site.access = access_site_find(listing, line);
        hmputs(stalls->sites, site);
    }
    return hmgetp(stalls->sites, place);
}

/* The sample's own stack, with the access in place of the instruction after it. */
static row_id stack_of_access(struct stalls *stalls, const struct stall_sample *sample,
                              struct code_place access)
{
    struct stack_store *store = stalls->context->stacks;
    return stack_store_extend(store, sample->stack ? stack_store_caller(store, sample->stack) : CALLER_CUT,
                              &access, 1, sample->user);
}

/* Fields that share a line with the one that misses get no samples, but must stay beside it. */
static void tell_loop_fields(struct stalls *stalls, struct site *site, row_id stack, struct owner owner)
{
    if (!owner.place.type || owner.place.type_bytes <= 0 || owner.place.type == site->told_type || !stack)
        return;
    site->told_type = owner.place.type;
    ARRAY_EACH(distance, site->access.siblings) {
        int64_t offset = (owner.place.offset + *distance) % owner.place.type_bytes;
        EXECUTE(stalls->context->recording, "INSERT OR IGNORE INTO data_loop_fields VALUES (?, ?, ?)",
                AS_INTEGER(stack), AS_INTEGER(owner.place.type),
                AS_INTEGER(offset < 0 ? offset + owner.place.type_bytes : offset));
    }
}

static int lines_of_turn(const struct access_site *code)
{
    enum { LINE_BYTES = 64 };
    uint64_t lines = 1;
    ARRAY_EACH(distance, code->siblings)
        lines |= UINT64_C(1) << ((uint64_t)*distance / LINE_BYTES % 64);
    return __builtin_popcountll(lines);
}

/* An unrolled loop has accesses at even steps all along its stride. */
static int unrolled_turns(const struct access_site *code, int64_t stride_bytes)
{
    int turns = 1 + (int)arrlen(code->siblings);
    if (turns > 64 || !stride_bytes || stride_bytes % turns)
        return 1;
    uint64_t steps = 1;
    int64_t step = stride_bytes / turns;
    ARRAY_EACH(distance, code->siblings)
        steps |= *distance % step ? 0 : UINT64_C(1) << ((*distance / step % turns + turns) % turns);
    return __builtin_popcountll(steps) == turns ? turns : 1;
}

/* For an access whose index is lost. The loop's other instructions take a cycle or more for each eight, so
 * the ratio of the samples says how long the access takes at the least. */
static bool is_slower_than_caches(struct stalls *stalls, const struct site *site)
{
    enum { RETIRED_AT_ONCE = 8, SECOND_LEVEL_CYCLES = 16, DOUBT = 3 };
    double others = DOUBT, cycles = (double)arrlen(site->access.quick) / RETIRED_AT_ONCE - 1;
    ARRAY_EACH(distance, site->access.quick) {
        const struct site *other =
            hmgetp_null(stalls->sites, ((struct code_place){site->key.module, site->key.offset + *distance}));
        others += other && !other->access.memory.bytes ? (double)other->samples : 0;
    }
    return cycles * (double)site->samples / others > SECOND_LEVEL_CYCLES;
}

/* Where the registers tell nothing, the object is taken to be the one that the instruction has just read. */
static struct access recall_load(struct stalls *stalls, const struct stall_sample *sample,
                                 struct code_place place)
{
    const struct last_load *last = hmgetp_null(stalls->last_loads, place);
    return last && last->pid == sample->space->pid && sample->time_ns - last->time_ns < LOAD_FRESH_NS
               ? (struct access){SURE_BASE, last->address}
               : (struct access){SURE_NONE};
}

static void add_access(struct stalls *stalls, const struct stall_sample *sample, struct site *site)
{
    const struct access_site *code = &site->access;
    struct code_place place = {sample->place.module, sample->place.offset + code->distance};
    struct access access = access_locate(code, sample->registers, UNWIND_REGISTERS, sample->ip);
    bool is_recalled = access.sureness == SURE_NONE;
    if (is_recalled)
        access = recall_load(stalls, sample, place);
    bool has_address = access.sureness <= SURE_NEXT;
    struct owner owner = owner_find(&stalls->owners, sample, place,
                                    access.sureness == SURE_NONE ? 0 : access.address, has_address);
    if (owner.is_shims) {
        stall_tally_count(stalls->tally, sample->thread, 0, CLASS_TAGGING, 1);
        return;
    }
    /* The access cannot have gone there, so the sample came by the other way. */
    if (!owner.object && access.sureness == SURE_EXACT && code->is_doubtful) {
        stall_tally_count(stalls->tally, sample->thread, 0, CLASS_COMPUTING, 1);
        return;
    }
    int turns = unrolled_turns(code, access.stride_bytes);
    struct stall stall = {{has_address ? access.address : 0, sample->time_ns, access.stride_bytes / turns,
                           (int64_t)((uintptr_t)place.module ^ place.offset << 20), sample->thread,
                           sample->cpu, code->is_for_store, code->memory.bytes},
                          stack_of_access(stalls, sample, place),
                          owner.object,
                          owner.place.type,
                          owner.place.offset,
                          owner.object ? access.sureness : SURE_NONE,
                          code->is_doubtful || (is_recalled && owner.object),
                          (double)code->loop_cycles / turns,
                          (lines_of_turn(code) + turns - 1) / turns};
    stall.touch.is_slow = access.sureness == SURE_BASE && is_slower_than_caches(stalls, site);
    tell_loop_fields(stalls, site, stall.stack, owner);
    stall_tally_add(stalls->tally, &stall);
}

void stalls_add(struct stalls *stalls, const struct stall_sample *sample)
{
    struct site *site = sample->in_kernel || !sample->space ? NULL : find_site(stalls, sample->place);
    if (site)
        site->samples++;
    if (sample->in_kernel)
        stall_tally_count(stalls->tally, sample->thread, sample->stack, CLASS_KERNEL, 1);
    else if (site && site->is_shims)
        stall_tally_count(stalls->tally, sample->thread, 0, CLASS_TAGGING, 1);
    else if (!site || !site->is_decoded)
        stall_tally_count(stalls->tally, sample->thread, sample->stack, CLASS_UNDECODED, 1);
    else if (!site->access.memory.bytes)
        stall_tally_count(stalls->tally, sample->thread, 0, CLASS_COMPUTING, 1);
    else
        add_access(stalls, sample, site);
}

void stalls_add_load(struct stalls *stalls, struct address_space *space, int64_t time_ns,
                     const struct load_sample *load)
{
    struct code_place place = {0};
    row_id stack = 0;
    if (load->ip) {
        place = maps_place_in(stalls->context->maps, space, load->ip, time_ns);
        stack = stack_store_extend(stalls->context->stacks, CALLER_CUT, &place, 1, space->user);
        hmputs(stalls->last_loads, ((struct last_load){place, space->pid, load->address, time_ns}));
    }
    struct stall_sample sample = {.time_ns = time_ns, .space = space};
    struct owner owner = owner_find(&stalls->owners, &sample, place, load->address, true);
    if (!owner.is_shims)
        load_sums_add(&stalls->loads, stack, owner, load);
}

void stalls_count_unsampled(struct stalls *stalls, uint64_t lost, uint64_t unseen)
{
    if (lost)
        stall_tally_count(stalls->tally, 0, 0, CLASS_UNDECODED, lost);
    if (unseen)
        stall_tally_count(stalls->tally, 0, 0, CLASS_UNSEEN, unseen);
}

void stalls_write(struct stalls *stalls)
{
    load_sums_write(&stalls->loads, stalls->context->recording);
    hmfree(stalls->last_loads);
    stall_tally_write(stalls->tally);
    data_objects_write(stalls->owners.objects);
}
