/* pprof: one gzipped Profile message of github.com/google/pprof's profile.proto. Protocol buffers let the
 * fields come in any order, so each string, function and location is written when it is first met. */
#include "render/profile.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>

/* The numbers of each message's fields. */
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION };
enum { PROFILE_STRING = 6, PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_COMMENT = 13, PROFILE_DEFAULT_TYPE };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum { MAPPING_ID = 1, MAPPING_LIMIT = 3, MAPPING_FILE = 5, MAPPING_BUILD_ID, MAPPING_HAS_FUNCTIONS };
enum { MAPPING_HAS_FILES = 8, MAPPING_HAS_LINES, MAPPING_HAS_INLINES };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };

/* A message is an array of bytes. */

static void put_varint(uint8_t **message, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        arrput(*message, (uint8_t)(value | 0x80));
    arrput(*message, (uint8_t)value);
}

static void put_number(uint8_t **message, unsigned field, uint64_t value)
{
    put_varint(message, field << 3);
    put_varint(message, value);
}

static void put_bytes(uint8_t **message, unsigned field, const void *bytes, size_t size)
{
    put_varint(message, field << 3 | 2);
    put_varint(message, size);
    if (size)
        memcpy(arraddnptr(*message, size), bytes, size);
}

static void put_message(uint8_t **message, unsigned field, const uint8_t *inner)
{
    put_bytes(message, field, inner, arrlenu(inner));
}

/* A set of strings that remembers their order. */
struct member {
    char *key;
};

/* Returns whether it is new. Ids start at 1. */
static bool intern(struct member **set, const char *key, uint64_t *id)
{
    ptrdiff_t index = shgeti(*set, key);
    if (index < 0)
        shputs(*set, ((struct member){(char *)key}));
    *id = (uint64_t)(index < 0 ? shlen(*set) : index + 1);
    return index < 0;
}

struct module_key {
    uint64_t file, build_id; /* strings */
};

struct mapping {
    struct module_key key;
    uint64_t limit;
    bool has_lines;
};

struct encoder {
    const struct profile *profile;
    uint8_t *message;
    struct member *strings, *functions, *locations;
    struct mapping *mappings; /* map */
};

static uint64_t string_index(struct encoder *encoder, const char *text)
{
    uint64_t id;
    if (intern(&encoder->strings, text ? text : "", &id)) {
        AUTO_FREE char *printable = text_printable(text ? text : "");
        put_bytes(&encoder->message, PROFILE_STRING, printable, strlen(printable));
    }
    return id - 1;
}

static uint64_t function_id(struct encoder *encoder, const struct frame *frame)
{
    AUTO_FREE char *text = frame_name(frame);
    uint64_t id, name = string_index(encoder, text), file = string_index(encoder, frame->file);
    AUTO_FREE char *key = xasprintf("%" PRIx64 " %" PRIx64, name, file);
    if (intern(&encoder->functions, key, &id)) {
        AUTO_ARRAY uint8_t *function = NULL;
        put_number(&function, FUNCTION_ID, id);
        put_number(&function, FUNCTION_NAME, name);
        put_number(&function, FUNCTION_FILE, file);
        put_message(&encoder->message, PROFILE_FUNCTION, function);
    }
    return id;
}

/* Addresses are those of the module's file, so every mapping starts at 0. Returns 0 for no module. */
static uint64_t mapping_id(struct encoder *encoder, const struct frame *frame)
{
    if (!frame->module)
        return 0;
    struct module_key key;
    key.file = string_index(encoder, frame->module);
    key.build_id = string_index(encoder, frame->build_id);
    if (hmgeti(encoder->mappings, key) < 0)
        hmputs(encoder->mappings, ((struct mapping){key}));
    struct mapping *mapping = hmgetp(encoder->mappings, key);
    mapping->limit = MAX(mapping->limit, frame->address + 1);
    mapping->has_lines |= frame->line > 0;
    return (uint64_t)(mapping - encoder->mappings) + 1;
}

/* Takes the innermost frame off the stack, with those that it was inlined into. */
static uint64_t take_location(struct encoder *encoder, const struct frame **stack)
{
    uint64_t id, mapping = mapping_id(encoder, *stack), address = (*stack)->address;
    AUTO_FREE char *key = xasprintf("%" PRIx64 " %" PRIx64, mapping, address);
    AUTO_ARRAY uint8_t *location = NULL;
    for (bool inlined = true; *stack && inlined; *stack = (*stack)->caller) {
        AUTO_ARRAY uint8_t *line = NULL;
        uint64_t function = function_id(encoder, *stack);
        put_number(&line, LINE_FUNCTION, function);
        put_number(&line, LINE_NUMBER, (uint64_t)(*stack)->line);
        put_message(&location, LOCATION_LINE, line);
        text_append(&key, " %" PRIx64 ":%d", function, (*stack)->line);
        inlined = (*stack)->inlined;
    }
    if (intern(&encoder->locations, key, &id)) {
        put_number(&location, LOCATION_ID, id);
        put_number(&location, LOCATION_MAPPING, mapping);
        put_number(&location, LOCATION_ADDRESS, address);
        put_message(&encoder->message, PROFILE_LOCATION, location);
    }
    return id;
}

static void put_stack(struct encoder *encoder, uint8_t **sample, const struct frame *stack)
{
    while (stack)
        put_number(sample, SAMPLE_LOCATION, take_location(encoder, &stack));
}

/* Names and ids, such as a mapping or a pid. Other quantities would mean nothing once samples are merged. */
static void put_labels(struct encoder *encoder, uint8_t **sample, int row)
{
    const struct table *table = encoder->profile->table;
    for (int column = 0; column < table_column_count(table); column++) {
        struct cell cell = table_cell(table, row, column);
        if (cell.type != CELL_TEXT && (cell.type != CELL_INTEGER || table->columns[column].unit != UNIT_NONE))
            continue;
        AUTO_ARRAY uint8_t *label = NULL;
        put_number(&label, LABEL_KEY, string_index(encoder, table->columns[column].name));
        if (cell.type == CELL_TEXT)
            put_number(&label, LABEL_TEXT, string_index(encoder, cell.text));
        else
            put_number(&label, LABEL_NUMBER, (uint64_t)cell.integer);
        put_message(sample, SAMPLE_LABEL, label);
    }
}

static void put_sample(struct encoder *encoder, int row)
{
    const struct frame *stack = profile_stack(encoder->profile, row);
    AUTO_ARRAY uint8_t *sample = NULL;
    put_stack(encoder, &sample, stack);
    if (!stack_is_complete(stack))
        put_stack(encoder, &sample, &(struct frame){.function = stack ? CUT_MARKER : NO_STACK_MARKER});
    ARRAY_EACH(column, encoder->profile->weights)
        put_number(&sample, SAMPLE_VALUE, (uint64_t)profile_weight(encoder->profile, row, *column));
    put_labels(encoder, &sample, row);
    put_message(&encoder->message, PROFILE_SAMPLE, sample);
}

static const char *sample_type(const struct column *column)
{
    return column->sample_type ? column->sample_type : column->name;
}

static void put_sample_types(struct encoder *encoder)
{
    const struct column *columns = encoder->profile->table->columns;
    ARRAY_EACH(column, encoder->profile->weights) {
        enum unit unit = columns[*column].unit;
        const char *unit_text = unit == UNIT_NS      ? "nanoseconds"
                                : unit == UNIT_BYTES ? "bytes"
                                : unit == UNIT_SHARE ? "millionths"
                                                     : "count";
        AUTO_ARRAY uint8_t *type = NULL;
        put_number(&type, TYPE_NAME, string_index(encoder, sample_type(&columns[*column])));
        put_number(&type, TYPE_UNIT, string_index(encoder, unit_text));
        put_message(&encoder->message, PROFILE_SAMPLE_TYPE, type);
    }
    put_number(&encoder->message, PROFILE_DEFAULT_TYPE,
               string_index(encoder, sample_type(&columns[encoder->profile->chosen])));
}

/* pprof takes the first mapping for the program. */
static void find_program(struct encoder *encoder)
{
    for (int row = 0; row < table_row_count(encoder->profile->table) && !encoder->mappings; row++)
        for (const struct frame *frame = profile_stack(encoder->profile, row); frame; frame = frame->caller)
            if (frame->module && *frame->module == '/' && !strstr(basename(frame->module), ".so"))
                mapping_id(encoder, frame);
}

static void put_mappings(struct encoder *encoder)
{
    for (ptrdiff_t i = 0; i < hmlen(encoder->mappings); i++) {
        const struct mapping *each = &encoder->mappings[i];
        AUTO_ARRAY uint8_t *mapping = NULL;
        put_number(&mapping, MAPPING_ID, (uint64_t)i + 1);
        put_number(&mapping, MAPPING_LIMIT, each->limit);
        put_number(&mapping, MAPPING_FILE, each->key.file);
        put_number(&mapping, MAPPING_BUILD_ID, each->key.build_id);
        put_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
        for (unsigned field = MAPPING_HAS_FILES; field <= MAPPING_HAS_INLINES; field++)
            put_number(&mapping, field, each->has_lines);
        put_message(&encoder->message, PROFILE_MAPPING, mapping);
    }
}

static void put_run(struct encoder *encoder, const struct report *report)
{
    struct cell started = table_get(report->run, 0, "started");
    struct tm time = {0};
    if (started.type == CELL_TEXT && strptime(started.text, "%Y-%m-%dT%H:%M:%S", &time))
        put_number(&encoder->message, PROFILE_TIME, (uint64_t)timegm(&time) * NS_PER_S);
    put_number(&encoder->message, PROFILE_DURATION,
               (uint64_t)cell_number(table_get(report->run, 0, "duration_ns")));
    put_number(&encoder->message, PROFILE_COMMENT, string_index(encoder, report->title));
    ARRAY_EACH(note, report->notes)
        put_number(&encoder->message, PROFILE_COMMENT, string_index(encoder, *note));
}

static bool write_gzipped(uint8_t *message, FILE *out)
{
    enum { GZIP_WINDOW = 16 + MAX_WBITS, MEMORY_LEVEL = 8 };
    z_stream stream = {.avail_in = (uInt)arrlenu(message)};
    stream.next_in = message;
    int result = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                              Z_DEFAULT_STRATEGY);
    while (result == Z_OK) {
        uint8_t block[BUFSIZ];
        stream.next_out = block;
        stream.avail_out = sizeof block;
        result = deflate(&stream, Z_FINISH);
        fwrite(block, 1, sizeof block - stream.avail_out, out);
    }
    deflateEnd(&stream);
    return result == Z_STREAM_END || fail("cannot compress the profile: %s", zError(result));
}

bool render_pprof(const struct report *report, const struct render_options *options, FILE *out)
{
    AUTO(profile) profile = profile_choose(report, options);
    if (!profile || !profile_check(profile, report, true))
        return false;
    struct encoder encoder = {profile};
    struct member **sets[] = {&encoder.strings, &encoder.functions, &encoder.locations};
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        sh_new_arena(*sets[i]);
    string_index(&encoder, ""); /* string 0, by the format's rule */
    put_sample_types(&encoder);
    find_program(&encoder);
    for (int row = 0; row < table_row_count(profile->table); row++)
        put_sample(&encoder, row);
    put_mappings(&encoder);
    put_run(&encoder, report);
    bool written = write_gzipped(encoder.message, out);
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        shfree(*sets[i]);
    hmfree(encoder.mappings);
    arrfree(encoder.message);
    return written;
}
