/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Sending records to memgazer. */
#pragma once

#include "collect/probes/kernel.bpf.h"
#include "collect/probes/records.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 20);
} probes_ring SEC(".maps");

__u64 probes_lost_events = 0;

static __always_inline void count_lost_event(void)
{
    __sync_fetch_and_add(&probes_lost_events, 1);
}

/* A wake-up costs the program microseconds, so there is none until the buffer begins to fill. */
static __always_inline __u64 ring_wakeup(void)
{
    __u64 used = bpf_ringbuf_query(&probes_ring, BPF_RB_AVAIL_DATA);
    __u64 size = bpf_ringbuf_query(&probes_ring, BPF_RB_RING_SIZE);
    return used > size / 8 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

static __always_inline bool ring_send(void *record, __u64 size)
{
    return bpf_ringbuf_output(&probes_ring, record, size, ring_wakeup()) == 0;
}
