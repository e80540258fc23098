#include "base/frame.h"

#include "base/alloc.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

char *frame_name(const struct frame *frame)
{
    if (frame->function)
        return xstrdup(frame->function);
    return frame->module ? xasprintf("%s+0x%" PRIx64, basename(frame->module), frame->address)
                         : xasprintf("0x%" PRIx64, frame->address);
}

char *frame_describe(const struct frame *frame)
{
    char *text = frame_name(frame);
    if (frame->file && frame->line)
        text_append(&text, " (%s:%d)", basename(frame->file), frame->line);
    return text;
}

char *stack_describe(const struct frame *stack, int frames)
{
    char *text = NULL;
    for (; stack && frames > 0; stack = stack->caller, frames--) {
        AUTO_FREE char *name = frame_describe(stack);
        text_append(&text, "%s%s%s", text ? " < " : "", name, stack->cut ? " < [cut]" : "");
    }
    text_append(&text, "%s", !text ? "[no stack]" : stack ? " < ..." : "");
    return text;
}

bool stack_is_complete(const struct frame *stack)
{
    while (stack && stack->caller)
        stack = stack->caller;
    return stack && !stack->cut;
}

bool frame_is_runtime(const struct frame *frame)
{
    static const char *const modules[] = {"libc.so", "libc-",       "ld-",         "libpthread",  "libstdc++",
                                          "libc++",  "libjemalloc", "libtcmalloc", "libmimalloc", "[vdso]"};
    /* What is inlined from these is the library's, though it lies in the program. */
    static const char *const folders[] = {"/usr/include/", "/usr/lib/gcc/", "/rustc/"};
    for (size_t i = 0; frame->module && i < COUNT_OF(modules); i++)
        if (!strncmp(basename(frame->module), modules[i], strlen(modules[i])))
            return true;
    for (size_t i = 0; frame->file && i < COUNT_OF(folders); i++)
        if (!strncmp(frame->file, folders[i], strlen(folders[i])))
            return true;
    return false;
}

const struct frame *stack_blame(const struct frame *stack)
{
    /* The outermost frame is only the entry point. */
    for (const struct frame *frame = stack; frame && (frame->caller || frame->cut); frame = frame->caller)
        if (!frame_is_runtime(frame))
            return frame;
    return stack;
}
