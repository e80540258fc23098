/* The library that the CUDA driver loads into a launched command. It hears of the driver's calls and the
 * device's work through CUPTI. */
#pragma once

#include "collect/gpu/protocol.h"
#include "cuda/cupti.h"

/* NULL in a forked child, and when memgazer is gone. */
struct channel_ring *injection_ring(void);
void injection_send(enum gpu_record_type type, const void *record, size_t bytes);
void injection_report(enum gpu_status_kind kind, uint64_t value);

/* calls.c */
bool calls_enable(void *subscriber);
void calls_take(uint32_t id, const struct cupti_call *details);
void calls_end_context(void *context);

/* activity.c. The first returns CUPTI's error, or 0. */
int activity_start(void);
void activity_count_migrations(void);
/* Delivers what is left. */
void activity_stop(void);

/* fingerprint.c */
void fingerprint_take(struct gpu_call *copy);
