/* Reads one process's ring. The process can write anything there, at any time. */
#pragma once

#include "collect/channel/protocol.h"

#include <stdbool.h>
#include <stddef.h>

struct reader {
    struct channel_ring *ring;
    int fd; /* -1 if the end of the process cannot be told */
    uint64_t tail;
    int64_t stuck_since_ns;
    uint64_t skipped; /* records that were begun and never finished */
    bool is_damaged;
};

/* `record` is a copy, and is followed by at least CHANNEL_PADDING_WORDS of zeros. */
enum { CHANNEL_PADDING_WORDS = 16 };
typedef void record_taker(void *data, unsigned type, void *record, size_t bytes);

/* Takes `fd`. False if that is no ring. */
bool reader_open(struct reader *reader, int fd);
void reader_close(struct reader *reader);
/* Whether the process has exited or called exec. */
bool reader_has_ended(const struct reader *reader);
/* Takes what is there now, and returns how many words that was. The last time, it waits for no writer. */
uint64_t reader_drain(struct reader *reader, bool is_last, record_taker *take, void *data);
