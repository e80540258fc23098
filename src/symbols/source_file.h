/* Reading the source file that a module's debug information names. The name is untrusted, and memgazer may be
 * root, so the file is opened with the rights of the user who ran the module. */
#pragma once

#include "symbols/module.h"

struct user {
    uint32_t uid, gid;
};

/* The file's text, or NULL. If there is a file that the reader may miss, `omitted` then says why. */
char *source_file_read(struct module *module, const char *path, struct user user, const char **omitted);
