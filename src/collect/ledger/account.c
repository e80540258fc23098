#include "collect/ledger/account.h"

#include "base/array.h"
#include "base/clock.h"
#include "recording/query.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

void account_open(struct ledger_account *account, struct recording *recording, int64_t zero_ns,
                  const struct account_title *title)
{
    *account = (struct ledger_account){
        .recording = recording, .zero_ns = zero_ns, .patience_ns = title->patience_ns, .kinds = title->kinds};
    ledger_init(&account->ledger, title->start_ns);
    account->row = EXECUTE(
        recording,
        "INSERT INTO ledgers VALUES (NULL, ?, nullif(?, -1), ?, ?, ?, ?, NULL, 0, NULL, 0) RETURNING id",
        AS_TEXT(title->space), AS_INTEGER(title->device), AS_INTEGER(title->pid), AS_TEXT(title->name),
        AS_TEXT(title->allocator), AS_INTEGER(title->start_ns - zero_ns));
}

static void write_totals(struct ledger_account *account, row_id interval)
{
    struct ledger *ledger = &account->ledger;
    const struct ledger_totals *now = &ledger->totals, *before = &account->written;
    EXECUTE(account->recording, "INSERT INTO ledger_totals VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            AS_INTEGER(interval), AS_INTEGER(account->row),
            AS_INTEGER(now->allocations - before->allocations),
            AS_INTEGER(now->allocated_bytes - before->allocated_bytes),
            AS_INTEGER(now->frees - before->frees), AS_INTEGER(now->unknown_frees - before->unknown_frees),
            AS_INTEGER(MAX(ledger->live_bytes, 0)), AS_INTEGER(MAX(ledger->high_bytes, ledger->live_bytes)));
    EXECUTE(account->recording, "UPDATE ledgers SET peak_bytes = ?, peak_ns = ?, is_sampled = ? WHERE id = ?",
            AS_INTEGER(ledger->peak_bytes), AS_INTEGER(ledger->peak_ns - account->zero_ns),
            AS_INTEGER(ledger->is_sampled), AS_INTEGER(account->row));
    account->written = *now;
    account->written_bytes = ledger->high_bytes = ledger->live_bytes;
    int64_t low_ns = 0;
    for (int i = 0; i < LIFETIME_DECADES; i++, low_ns = low_ns ? low_ns * 10 : NS_PER_US)
        if (ledger->lifetimes[i] > 0)
            EXECUTE(account->recording, "INSERT INTO ledger_lifetimes VALUES (?, ?, ?, ?)",
                    AS_INTEGER(interval), AS_INTEGER(account->row), AS_INTEGER(low_ns),
                    AS_REAL(ledger->lifetimes[i]));
    memset(ledger->lifetimes, 0, sizeof ledger->lifetimes);
}

row_id account_site_row(struct ledger_account *account, struct ledger_site *site)
{
    if (!site->row) {
        site->stored_peak_bytes = ledger_bytes_at_peak(&account->ledger, site);
        site->row = EXECUTE(account->recording,
                            "INSERT INTO ledger_sites VALUES (NULL, ?, nullif(?, 0), ?, ?) RETURNING id",
                            AS_INTEGER(account->row), AS_INTEGER(site->key.stack),
                            AS_TEXT(account->kinds[site->key.kind]), AS_INTEGER(site->stored_peak_bytes));
    }
    return site->row;
}

static void write_site(struct ledger_account *account, struct ledger_site *site, row_id interval)
{
    struct recording *recording = account->recording;
    int64_t peak_bytes = ledger_bytes_at_peak(&account->ledger, site);
    account_site_row(account, site);
    if (peak_bytes != site->stored_peak_bytes)
        EXECUTE(recording, "UPDATE ledger_sites SET peak_bytes = ? WHERE id = ?", AS_INTEGER(peak_bytes),
                AS_INTEGER(site->row));
    site->stored_peak_bytes = peak_bytes;
    const struct site_tally *tally = &site->tally;
    if (!tally->allocations && !tally->frees && site->live_bytes == site->stored_live_bytes)
        return;
    EXECUTE(recording, "INSERT INTO ledger_counts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            AS_INTEGER(interval), AS_INTEGER(site->row), AS_REAL(tally->allocations),
            AS_INTEGER(tally->allocated_bytes), AS_REAL(round(site->live_blocks)),
            AS_INTEGER(site->live_bytes), AS_REAL(tally->frees), AS_REAL(tally->short_lived),
            AS_REAL(round(tally->lifetime_ns)), AS_INTEGER(tally->longest_life_ns), AS_REAL(tally->regrowths),
            AS_REAL(tally->grown_bytes), AS_REAL(tally->carried_bytes), AS_REAL(tally->moved_bytes));
    site->tally = (struct site_tally){0};
    site->stored_live_bytes = site->live_bytes;
}

static void judge_leaks(struct ledger_account *account, row_id interval)
{
    struct ledger *ledger = &account->ledger;
    account->has_leaks = false;
    for (ptrdiff_t i = 0; i < hmlen(ledger->sites); i++) {
        struct ledger_site *site = ledger->sites[i].value;
        struct leak leak;
        if (!ledger_find_leak(ledger, site, &leak))
            continue;
        account->has_leaks = true;
        bool is_new =
            !site->has_leaked && (leak.span_ns >= account->patience_ns || !ledger_site_mostly_keeps(site));
        EXECUTE(account->recording, "INSERT INTO ledger_leaks VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                AS_INTEGER(interval), AS_INTEGER(site->row), AS_INTEGER(is_new), AS_REAL(leak.probability),
                AS_REAL(leak.bytes_per_second), AS_INTEGER(leak.grown_bytes), AS_INTEGER(leak.span_ns),
                AS_INTEGER(site->live_bytes));
        site->has_leaked |= is_new;
    }
}

void account_write(struct ledger_account *account, int64_t now_ns)
{
    struct ledger *ledger = &account->ledger;
    row_id interval = recording_interval(account->recording);
    ledger_advance(ledger, now_ns);
    bool has_changed = memcmp(&ledger->totals, &account->written, sizeof account->written) != 0 ||
                       ledger->live_bytes != account->written_bytes;
    if (!has_changed && !account->has_leaks)
        return;
    write_totals(account, interval);
    for (ptrdiff_t i = 0; has_changed && i < hmlen(ledger->sites); i++)
        write_site(account, ledger->sites[i].value, interval);
    judge_leaks(account, interval);
}

void account_end(struct ledger_account *account, int64_t end_ns)
{
    account->patience_ns = 0; /* there is nothing more to wait for */
    account_write(account, end_ns ? end_ns : clock_now_ns());
    if (end_ns)
        EXECUTE(account->recording, "UPDATE ledgers SET end_ns = ? WHERE id = ?",
                AS_INTEGER(end_ns - account->zero_ns), AS_INTEGER(account->row));
}

void account_release(struct ledger_account *account)
{
    ledger_release(&account->ledger);
}
