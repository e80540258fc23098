/* From the arguments of `compare` to its sides: files and commands, once for each value of the parameters. */
#pragma once

#include <stdbool.h>

struct parameter_values {
    const char *name;
    char **values; /* array of strings */
    int count;     /* at least 1 */
};

/* The flags that make the sides. Arrays hold borrowed strings unless they say otherwise. */
struct side_flags {
    char **arguments, **names, **prepares;
    struct parameter_values *parameters;
};

struct side {
    char *name;
    char *text; /* a file's path or a command */
    bool is_file;
    char *prepare; /* a command to run before each of its runs, or NULL */
    char **words;  /* of a command: an array of strings that ends with NULL */
};

/* These add a parameter. Each fails with ERROR_USAGE. */
bool side_flags_scan(struct side_flags *flags, const char *name, const char *least, const char *most,
                     const char *step);
bool side_flags_list(struct side_flags *flags, const char *name, const char *list);
void side_flags_release(struct side_flags *flags);

/* Fills an array, or fails with ERROR_USAGE. */
bool sides_make(const struct side_flags *flags, struct side **sides);
void sides_free(struct side *sides);
