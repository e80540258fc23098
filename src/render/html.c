/* One page that needs no network: the style and scripts of web/, and the report's data, gzipped and in
 * base64. So no name from a program is ever read as markup. */
#include "render/html.h"

#include "base/error.h"
#include "render/format.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define ZLIB_CONST
#include <zlib.h>

extern const char PAGE_HTML[], PAGE_STYLE[], PAGE_SCRIPT[], CHART_SCRIPT[], CHART_LICENCE[];

static void put_base64(const unsigned char *bytes, size_t size, FILE *out)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        size_t count = MIN(size - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            fputc_unlocked(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=', out);
    }
}

static unsigned char *gzip(const char *text, size_t length, size_t *size)
{
    enum { LEVEL = 3, GZIP_WINDOW = 16 + MAX_WBITS }; /* higher levels take twice as long to save a tenth */
    z_stream stream = {.next_in = (const Bytef *)text, .avail_in = length};
    if (length > INT32_MAX ||
        deflateInit2(&stream, LEVEL, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return NULL;
    stream.avail_out = deflateBound(&stream, length);
    AUTO_FREE unsigned char *bytes = stream.next_out = xcalloc(stream.avail_out, 1);
    bool whole = deflate(&stream, Z_FINISH) == Z_STREAM_END;
    *size = stream.total_out;
    deflateEnd(&stream);
    return whole ? TAKE(bytes) : NULL;
}

static unsigned char *pack_data(const struct report *report, const struct table *only, size_t *size)
{
    AUTO_FREE char *text = NULL;
    size_t length;
    FILE *memory = open_memstream(&text, &length);
    if (!memory)
        return NULL;
    html_put_data(report, only, memory);
    bool failed = ferror(memory);
    return fclose(memory) != 0 || failed ? NULL : gzip(text, length, size);
}

/* Copies the page up to its next gap, and returns what follows that. */
static const char *put_until_gap(const char *page, FILE *out)
{
    const char *gap = strstr(page, "{{");
    fwrite(page, 1, gap - page, out);
    return strstr(gap, "}}") + 2;
}

bool render_html(const struct report *report, const struct render_options *options, FILE *out)
{
    const struct table *only = options->table ? render_choose_table(report, options) : NULL;
    if (options->table && !only)
        return false;
    size_t size;
    AUTO_FREE unsigned char *data = pack_data(report, only, &size);
    if (!data)
        return fail("this report is too large for a page. Choose a part with --table");

    const char *const parts[] = {PAGE_STYLE, CHART_LICENCE, CHART_SCRIPT, PAGE_SCRIPT};
    const char *page = PAGE_HTML;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        page = put_until_gap(page, out);
        fputs(parts[i], out);
    }
    page = put_until_gap(page, out);
    put_base64(data, size, out);
    fputs(page, out);
    return true;
}
