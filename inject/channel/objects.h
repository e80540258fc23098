/* The program's loaded objects, as the dynamic loader has them. */
#pragma once

#include "channel/channel.h"

#include <link.h>

struct object {
    uint64_t bias;
    const char *path; /* empty for the program itself */
    const Elf64_Phdr *headers;
    int header_count;
};

/* Once, before the others. It may allocate. */
void objects_set_up(void);
bool object_find(uint64_t address, struct object *object);
/* NULL if it has none of that type. With an address, only one that holds it will do. */
const Elf64_Phdr *object_segment(const struct object *object, uint32_t type, uint64_t address);
/* Tells memgazer of one segment of code. */
bool object_announce(struct channel_ring *ring, const struct object *object, const Elf64_Phdr *segment);
