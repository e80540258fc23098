/* One process's kernels, by handle: their names, and how many of the launches that BPF sums have been passed
 * on. */
#pragma once

#include "collect/gpu/gpu.h"
#include "collect/gpu/probed.h"

struct kernels;

/* `map_fd` has the sums. */
struct kernels *kernels_create(int map_fd, uint64_t process);
/* With its entries in the map. */
void kernels_free(struct kernels *kernels);
void kernels_take(struct kernels *kernels, struct gpu_program *program, const struct cuda_kernel *record);
/* Passes on the launches since the last time. */
void kernels_count(struct kernels *kernels, struct gpu_program *program);
/* At an exec. The sums stay, as the next program may already be adding to them. */
void kernels_forget_names(struct kernels *kernels);
