#include "neurorule/view.h"

#include <string.h>

void ns_view_scene(ns_view *view, const ns_scene *scene, ns_view_kind kind, ns_held_out held_out)
{
    bool detected =
        kind == NS_VIEW_DETECTED || (kind == NS_VIEW_MATCHED && scene->detected.count > 0);
    view->scene = *scene;
    view->source = detected ? scene->detected : scene->annotated;
    view->held_out = held_out;
    view->mirror = NULL;
    view->count = 0;
    memset(view->places, 0xff, sizeof view->places);
    for (int at = 0; at < view->source.count; at++) {
        int origin = detected ? view->source.list[at].match : at;
        if ((origin < 0 && kind == NS_VIEW_MATCHED) ||
            ns_is_held_out(held_out.classes, view->source.list[at].category) ||
            (origin >= 0 &&
             ns_is_held_out(held_out.classes, scene->annotated.list[origin].category)))
            continue;
        if (origin >= 0)
            view->places[origin] = (int16_t)view->count;
        view->origins[view->count] = (int16_t)origin;
        view->picks[view->count++] = (int16_t)at;
    }
}

bool ns_view_relation(const ns_view *view, int index, ns_relation *relation)
{
    *relation = view->scene.relations[index];
    relation->subject = view->places[relation->subject];
    relation->object = view->places[relation->object];
    bool held_out = ns_is_held_out(view->held_out.predicates, relation->predicate);
    if (view->mirror)
        relation->predicate = view->mirror[relation->predicate];
    return !held_out && relation->subject >= 0 && relation->object >= 0 &&
           relation->subject != relation->object &&
           !ns_is_held_out(view->held_out.predicates, relation->predicate);
}
