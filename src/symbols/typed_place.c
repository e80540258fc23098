#include "symbols/typed_place.h"

#include "base/array.h"

enum { MOST_VISITS = 256 }; /* only a damaged file reaches it */

/* Adds the place, and each member and element that has its byte. A union has several. */
static void list_layers(struct typed_place place, struct typed_place *layers, int *count)
{
    struct debug_type *type = place.type;
    if (!type || place.offset < 0 || *count == MOST_VISITS)
        return;
    layers[(*count)++] = place;
    if (type->kind == TYPE_ARRAY)
        list_layers((struct typed_place){type->element, place.offset % type->element->size}, layers, count);
    ARRAY_EACH(member, debug_type_members(type))
        if (!member->bits &&
            (place.offset - member->offset < member->size || debug_member_is_flexible(member)))
            list_layers((struct typed_place){member->type, place.offset - member->offset}, layers, count);
}

#define EACH_LAYER(layer, place)                                                                             \
    struct typed_place layers[MOST_VISITS];                                                                  \
    int count = 0;                                                                                           \
    list_layers(place, layers, &count);                                                                      \
    for (struct typed_place *layer = layers; layer < layers + count; layer++)

bool place_holds(struct typed_place place, const struct debug_type *inner)
{
    EACH_LAYER(layer, place)
        if (!layer->offset && debug_type_equals(layer->type, inner))
            return true;
    return false;
}

struct debug_type *place_pointee(struct typed_place place)
{
    struct debug_type *found = NULL;
    EACH_LAYER(layer, place) {
        if (layer->offset || layer->type->kind != TYPE_POINTER)
            continue;
        struct debug_type *target =
            debug_type_element(debug_type_of(layer->type->catalog, &layer->type->entry));
        if (!target || (found && !debug_type_equals(found, target)))
            return NULL;
        found = target;
    }
    return found;
}

bool place_repeats(struct typed_place place, int64_t step)
{
    EACH_LAYER(layer, place)
        if (layer->type->kind == TYPE_ARRAY && step % layer->type->element->size == 0)
            return true;
    return false;
}
