#include "collect/uprobes/points.h"

#include "base/array.h"
#include "collect/uprobes/shared.h"
#include "symbols/functions.h"
#include "symbols/module_parts.h"

#include <errno.h>

struct chosen_function {
    struct uprobe_function function;
    struct function_place place;
};

static struct chosen_function *choose_functions(const struct uprobe_client *client, struct module *module)
{
    AUTO_ARRAY const char **names = NULL;
    for (int i = 0; i < client->function_count; i++)
        arrput(names, client->functions[i].name);
    AUTO_ARRAY struct function_place *places = module_find_functions(module, names, client->function_count);
    AUTO_ARRAY struct uprobe_function *found = NULL;
    ARRAY_EACH(place, places)
        arrput(found, client->functions[place->name]);
    if (client->choose)
        client->choose(client->data, module, found, (int)arrlen(found));
    struct chosen_function *chosen = NULL;
    for (ptrdiff_t i = 0; i < arrlen(found); i++) {
        bool is_wanted = found[i].kind != UPROBE_MARK;
        ARRAY_EACH(earlier, chosen)
            is_wanted &= earlier->place.offset != places[i].offset;
        if (is_wanted)
            arrput(chosen, ((struct chosen_function){found[i], places[i]}));
    }
    return chosen;
}

struct file_points *points_find(const struct uprobe_client *client, struct module *module)
{
    if (client->wants_file && !client->wants_file(module_path(module)))
        return NULL;
    struct chosen_function *functions = choose_functions(client, module);
    if (!functions)
        return NULL;
    struct file_points *points = NEW(points);
    *points = (struct file_points){client, module, .functions = functions};
    AUTO_READER struct elf_reader reader = elf_reader_open(module->file);
    fstat(reader.fd, &points->status);
    return points;
}

static void release_points(struct probe_points *points)
{
    arrfree(points->offsets);
    arrfree(points->cookies);
}

void points_free(struct file_points *points)
{
    if (!points)
        return;
    for (struct point_set *set = points->sets; set < points->sets + COUNT_OF(points->sets); set++) {
        release_points(&set->entries);
        release_points(&set->returns);
        release_points(&set->exits);
    }
    arrfree(points->functions);
    free(points);
}

static void add_point(struct probe_points *points, uint64_t offset, uint64_t cookie)
{
    ARRAY_EACH(known, points->offsets)
        if (*known == offset)
            return;
    arrput(points->offsets, offset);
    arrput(points->cookies, cookie);
}

static void add_function(struct point_set *set, struct module *module, const struct chosen_function *chosen,
                         bool may_use_return_probes)
{
    const struct uprobe_function *function = &chosen->function;
    uint64_t entry = function_entry(module, &chosen->place);
    add_point(&set->entries, entry, function->cookie);
    if (function->kind == UPROBE_RETURN && may_use_return_probes) {
        add_point(&set->returns, entry, function->cookie);
    } else if (function->kind != UPROBE_ENTRY) {
        AUTO_ARRAY struct function_exit *exits = function_exits(module, &chosen->place);
        ARRAY_EACH(exit, exits)
            add_point(&set->exits, exit->offset,
                      UPROBE_AT_INSTRUCTION | (exit->is_jump ? UPROBE_AT_JUMP : 0));
    }
}

/* Exits come first, so that no call is seen to begin without them. */
bool points_attach(struct file_points *points, struct link_request *request, bool may_use_return_probes)
{
    struct point_set *set = &points->sets[may_use_return_probes];
    if (!set->entries.offsets) {
        ARRAY_EACH(chosen, points->functions)
            add_function(set, points->module, chosen, may_use_return_probes);
    }
    struct elf_reader reader = elf_reader_open(points->module->file);
    const struct uprobe_client *client = points->client;
    request->file_fd = reader.fd;
    errno = ESTALE;
    bool is_attached = reader.elf && links_attach(request, *client->exit, &set->exits, false) &&
                       links_attach(request, *client->exit, &set->returns, true) &&
                       links_attach(request, *client->entry, &set->entries, false);
    int cause = errno;
    elf_reader_close(&reader);
    errno = cause;
    return is_attached;
}
