#include "base/array.h"

void release_array(void *array_variable)
{
    char **array = array_variable;
    arrfree(*array);
}

void release_strings(char ***strings)
{
    ARRAY_EACH(string, *strings)
        free(*string);
    arrfree(*strings);
}
