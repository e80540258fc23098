#include "collect/tasks/glob.h"

#include "base/alloc.h"
#include "base/error.h"

#include <fnmatch.h>
#include <string.h>

enum { ELEMENTS_MAX = 63 };

/* The length of the element that matches one byte. A bracket that is never closed stands for itself. */
static size_t element_length(const char *at)
{
    if (*at == '\\' && at[1])
        return 2;
    if (*at != '[')
        return 1;
    const char *end = at + 1 + (at[1] == '!' || at[1] == '^');
    for (end += *end == ']'; *end && *end != ']'; end++) {
        const char *class_end = !strncmp(end, "[:", 2) ? strstr(end, ":]") : NULL;
        end = class_end ? class_end + 1 : end + (*end == '\\' && end[1]);
    }
    return *end ? (size_t)(end + 1 - at) : 1;
}

bool glob_compile(const char *pattern, struct glob *glob)
{
    *glob = (struct glob){.accepts = 1};
    for (int count = 0; *pattern;) {
        if (*pattern == '*') {
            glob->stars |= glob->accepts;
            pattern++;
            continue;
        }
        if (++count > ELEMENTS_MAX)
            return fail_usage("a name can have %d characters. Put * in place of some", ELEMENTS_MAX);
        AUTO_FREE char *element = xstrndup(pattern, element_length(pattern));
        pattern += strlen(element);
        glob->accepts <<= 1;
        for (int byte = 1; byte < 256; byte++) {
            char text[] = {(char)byte, 0};
            if (element[1] ? fnmatch(element, text, 0) == 0 : *element == '?' || *element == *text)
                glob->takes[byte] |= glob->accepts;
        }
    }
    return true;
}
