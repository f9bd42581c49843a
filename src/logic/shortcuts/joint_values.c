#include "logic/shortcuts/joint_values.h"

#include "core/memory.h"
#include "logic/labels.h"

#define STEPS_A_STATE 8
#define MAX_STATES 200000
#define UNCHOSEN (-1)
#define LOST (-1)

int32_t ns_joint_number(ns_joint_values *set, const int32_t *values)
{
    int64_t concepts = set->knowledge->vocabulary.concepts, *tuple = NS_NEW(int64_t, concepts);
    for (int c = 0; c < concepts; c++)
        tuple[c] = values[c];
    int32_t count = set->known.count, number = ns_intern(&set->known, tuple, (int)concepts);
    free(tuple);
    if (number == count) {
        set->values = ns_grow(set->values, count, (size_t)concepts * sizeof *values);
        memcpy(set->values + count * concepts, values, (size_t)concepts * sizeof *values);
    }
    return number;
}

void ns_joint_values_free(ns_joint_values *set)
{
    ns_interner_free(&set->known);
    free(set->values);
    *set = (ns_joint_values){0};
}

double ns_joint_value_count(const ns_vocabulary *vocabulary)
{
    double count = 1;
    for (int c = 0; c < vocabulary->concepts; c++)
        count *= vocabulary->sizes[c];
    return count;
}

/* A state is a world's node, its image's node or LOST, and for each object that the layers so far
 * have begun and not finished, 2 j + which of images[j] it has. */
typedef struct {
    const ns_joint_values *set;
    const int32_t (*images)[2];
    bool all_columns;
    int objects, size;
    int32_t *blank;
    int32_t *slots_left; /* [objects] in the layers to come */
    ns_interner next;
    int64_t *state;
} walk;

static int64_t child(const ns_diagram *d, int64_t node, int32_t value)
{
    int edge = node == LOST ? -1 : ns_diagram_edge(d, (int)node, value);
    return edge < 0 ? LOST : d->edge_child[edge];
}

static void follow(walk *w, const int64_t *from, int32_t value, int32_t image)
{
    const ns_diagram *d = &w->set->knowledge->diagram;
    w->state[0] = child(d, from[0], value);
    w->state[1] = child(d, from[1], image);
    if (w->state[0] != LOST)
        ns_intern(&w->next, w->state, w->size);
}

static void pass_part(walk *w, const int64_t *from, int part)
{
    const ns_knowledge *knowledge = w->set->knowledge;
    const ns_label_part *about = &knowledge->formula.parts[part];
    if (about->column < 0 || (about->column > 0 && !w->all_columns)) {
        follow(w, from, w->blank[part], w->blank[part]);
        return;
    }
    for (int edge = knowledge->diagram.edge_first[from[0]];
         edge < knowledge->diagram.edge_first[from[0] + 1]; edge++) {
        int32_t value = knowledge->diagram.edge_value[edge];
        if (about->column > 0 || !about->is_given || value != w->blank[part])
            follow(w, from, value, value);
    }
}

static void pass_slot(walk *w, const int64_t *from, int slot)
{
    int concepts = w->set->knowledge->vocabulary.concepts, object = slot / concepts;
    if (object >= w->objects) {
        follow(w, from, 0, 0);
        return;
    }
    int64_t own = from[2 + object], end = own == UNCHOSEN ? 2 * w->set->known.count : own + 1;
    for (int64_t choice = NS_MAX(own, 0); choice < end; choice++) {
        const int32_t *images = w->images[choice / 2];
        if (choice % 2 == 1 && images[1] == images[0])
            continue;
        w->state[2 + object] = w->slots_left[object] > 0 ? choice : UNCHOSEN;
        follow(w, from, ns_joint_value(w->set, choice / 2)[slot % concepts],
               ns_joint_value(w->set, images[choice % 2])[slot % concepts]);
    }
}

static ns_world_check check_region(walk *w, int64_t *budget)
{
    const ns_knowledge *knowledge = w->set->knowledge;
    const ns_diagram *d = &knowledge->diagram;
    ns_label_blank(knowledge, w->objects, w->blank);
    for (int at = 0; at < w->size; at++)
        w->state[at] = at < 2 ? 0 : UNCHOSEN;
    for (int object = 0; object < knowledge->vocabulary.objects; object++)
        w->slots_left[object] = knowledge->vocabulary.concepts;
    ns_intern(&w->next, w->state, w->size);
    bool within = true;
    for (int layer = 0; layer < d->layers && within; layer++) {
        ns_interner states = w->next;
        int source = d->layer_source[layer];
        w->next = (ns_interner){0};
        if (source >= 0)
            w->slots_left[source / knowledge->vocabulary.concepts]--;
        for (int32_t i = 0; i < states.count && within; i++) {
            const int64_t *from = ns_interned(&states, i, NULL);
            int32_t before = w->next.count;
            memcpy(w->state, from, (size_t)w->size * sizeof *from);
            (source < 0 ? pass_part : pass_slot)(w, from, source < 0 ? -1 - source : source);
            *budget -= STEPS_A_STATE * (int64_t)(1 + w->next.count - before);
            within = *budget >= 0 && w->next.count <= MAX_STATES;
        }
        ns_interner_free(&states);
    }
    bool lost = false;
    for (int32_t i = 0; i < w->next.count; i++)
        lost |= ns_interned(&w->next, i, NULL)[1] == LOST;
    ns_interner_free(&w->next);
    return !within ? NS_OUT_OF_BUDGET : lost ? NS_LOSES_A_WORLD : NS_KEEPS_ALL_WORLDS;
}

ns_world_check ns_joint_images_keep(const ns_joint_values *set, const int32_t (*images)[2],
                                    bool all_columns, int64_t *budget)
{
    const ns_vocabulary *vocabulary = &set->knowledge->vocabulary;
    walk w = {set,
              images,
              all_columns,
              .size = 2 + vocabulary->objects,
              .blank = NS_NEW(int32_t, set->knowledge->diagram.label_size),
              .slots_left = NS_NEW(int32_t, vocabulary->objects),
              .state = NS_NEW(int64_t, 2 + vocabulary->objects)};
    ns_world_check result = NS_KEEPS_ALL_WORLDS;
    for (w.objects = vocabulary->objects - vocabulary->optional_objects;
         w.objects <= vocabulary->objects && result == NS_KEEPS_ALL_WORLDS; w.objects++)
        result = check_region(&w, budget);
    free(w.blank);
    free(w.slots_left);
    free(w.state);
    return result;
}
