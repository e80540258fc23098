#include "collect/inherit/books.h"

#include "base/array.h"

#include <sys/param.h>

struct tally tally_plus(struct tally a, struct tally b)
{
    return (struct tally){a.value + b.value, a.enabled_ns + b.enabled_ns, a.running_ns + b.running_ns};
}

/* It wraps around, and the recording stores that as a negative number. */
static struct tally tally_minus(struct tally a, struct tally b)
{
    return (struct tally){a.value - b.value, a.enabled_ns - b.enabled_ns, a.running_ns - b.running_ns};
}

struct tally tally_beyond(struct tally a, struct tally b)
{
    return tally_minus(a, (struct tally){MIN(a.value, b.value), MIN(a.enabled_ns, b.enabled_ns),
                                         MIN(a.running_ns, b.running_ns)});
}

static struct tally tally_max(struct tally a, struct tally b)
{
    return tally_plus(b, tally_beyond(a, b));
}

void books_describe(struct books *books)
{
    for (int slot = 0; slot < arrlen(books->events); slot++) {
        const struct event *event = &books->events[slot];
        struct counter_row row = {event->name, event->unit, event->source, .has_gaps = true};
        if (event->twin >= 0 && books->events[event->twin].source.kind == SOURCE_UNAVAILABLE)
            row.source = books->events[event->twin].source;
        books->counters[slot] = recording_add_counter(books->recording, &row);
    }
}

/* Returns the change. */
static struct tally write_change(struct books *books, struct account *account, int slot, struct tally sum)
{
    struct tally change = tally_minus(sum, account->booked[slot]);
    account->booked[slot] = sum;
    for (int served = slot; served < arrlen(books->events); served++)
        if (served == slot || books->events[served].twin == slot)
            recording_add_count(books->recording, account->thread, books->counters[served], change);
    return change;
}

void books_set(struct books *books, struct account *account, int slot, struct tally sum)
{
    books->claimed[slot] = tally_plus(books->claimed[slot], write_change(books, account, slot, sum));
}

uint64_t books_raise(struct books *books, struct account *account, int slot, struct tally sum)
{
    uint64_t before = account->booked[slot].value;
    books_set(books, account, slot, tally_max(sum, account->booked[slot]));
    return account->booked[slot].value - before;
}

void books_raise_total(struct books *books, int slot, struct tally total)
{
    books->totals[slot] = tally_max(total, books->totals[slot]);
}

void books_balance(struct books *books)
{
    for (int slot = 0; slot < arrlen(books->events); slot++) {
        const struct event *event = &books->events[slot];
        if (event->source.kind == SOURCE_UNAVAILABLE || event->twin >= 0)
            continue;
        books_raise_total(books, slot, books->claimed[slot]);
        write_change(books, &books->unclaimed, slot, tally_beyond(books->totals[slot], books->claimed[slot]));
    }
}
