/* Loads a day's orders, indexes them by customer, and has workers bill them. It wastes page faults in the
 * usual ways, and so fills a report. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ORDERS = 400000, BUCKETS = 1 << 23, BATCH_BYTES = 40 << 20 };

struct order {
    uint64_t customer, cents;
    char note[112];
};

static struct order *load_orders(void)
{
    struct order *orders = malloc(ORDERS * sizeof *orders);
    for (int i = 0; i < ORDERS; i++) {
        orders[i].customer = (uint64_t)random() * 2654435761u;
        orders[i].cents = random() % 10000;
        snprintf(orders[i].note, sizeof orders[i].note, "order %d", i);
    }
    return orders;
}

static uint64_t *build_index(const struct order *orders)
{
    uint64_t *index = calloc(BUCKETS, sizeof *index);
    for (int i = 0; i < ORDERS; i++)
        index[orders[i].customer % BUCKETS] += orders[i].cents;
    return index;
}

static int by_price(const void *a, const void *b)
{
    return (int)((const struct order *)a)->cents - (int)((const struct order *)b)->cents;
}

static void render_invoices(const struct order *orders)
{
    char *batch = malloc(BATCH_BYTES);
    for (size_t at = 0; at + 128 <= BATCH_BYTES; at += 128)
        memcpy(batch + at, &orders[at / 128], 128);
    free(batch);
}

static void apply_discounts(struct order *orders)
{
    for (int i = 0; i < ORDERS; i++)
        orders[i].cents -= orders[i].cents / 10;
}

static void run_worker(struct order *orders, int batches)
{
    apply_discounts(orders);
    for (int i = 0; i < batches; i++)
        render_invoices(orders);
    exit(0);
}

int main(void)
{
    struct order *orders = load_orders();
    uint64_t *index = build_index(orders);
    qsort(orders, ORDERS, sizeof *orders, by_price);
    for (int worker = 0; worker < 3; worker++) {
        if (!fork())
            run_worker(orders, 3 + worker);
        usleep(200000);
    }
    while (wait(NULL) > 0) {
    }
    return index[0] == 1;
}
