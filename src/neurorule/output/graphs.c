#include "neurorule/output/graphs.h"

#include "core/memory.h"
#include "render/markup.h"

/* COCO's uncompressed run lengths: down the columns, beginning with the pixels outside. */
static void json_mask(ns_json *json, const ns_scene_graph *graph, const ns_entity *entity)
{
    int height = graph->scene.height, width = graph->scene.width;
    int32_t *runs = NULL, start = 0, end = (int32_t)entity->box[2] * height;
    int count = 0;
    for (int32_t at = (int32_t)entity->box[0] * height; at <= end; at++) {
        bool inside =
            at < end && graph->prediction.entities.segments[at % height * width + at / height] ==
                            entity->segment;
        if (inside != count % 2) {
            NS_GROW(runs, count);
            runs[count++] = at - start;
            start = at;
        }
    }
    NS_GROW(runs, count);
    runs[count] = height * width - start;
    count += runs[count] > 0;
    ns_json_object(json, "mask");
    ns_json_ints(json, "size", (int32_t[]){height, width}, 2);
    ns_json_ints(json, "counts", runs, count);
    ns_json_end_object(json);
    free(runs);
}

void ns_json_scene(ns_json *json, const ns_scene_graph *graph)
{
    char *source = ns_printable(graph->source); /* a path need not be UTF-8 */
    ns_json_int(json, "format_version", NS_JSON_VERSION);
    ns_json_text(json, "source", source);
    ns_json_text(json, "image", graph->scene.id);
    ns_json_int(json, "width", graph->scene.width);
    ns_json_int(json, "height", graph->scene.height);
    ns_json_array(json, "entities");
    for (int i = 0; i < graph->prediction.entities.count; i++) {
        const ns_entity *entity = &graph->prediction.entities.list[i];
        ns_json_object(json, NULL);
        ns_json_text(json, "class", ns_entity_class(graph, i));
        ns_json_real(json, "score", entity->score);
        ns_json_array(json, "box");
        for (int side = 0; side < 4; side++)
            ns_json_real(json, NULL, entity->box[side]);
        ns_json_end_array(json);
        if (graph->prediction.entities.segments)
            json_mask(json, graph, entity);
        ns_json_end_object(json);
    }
    ns_json_end_array(json);
    free(source);
}

void ns_json_triplet(ns_json *json, const ns_scene_graph *graph, const ns_ranked_triplet *triplet)
{
    ns_json_int(json, "subject", triplet->subject);
    ns_json_text(json, "predicate", graph->vocabulary->predicates.names[triplet->predicate]);
    ns_json_int(json, "object", triplet->object);
    ns_json_real(json, "probability", ns_triplet_probability(graph, triplet));
    ns_json_real(json, "score", triplet->score);
}

void ns_write_graph_json(FILE *out, const ns_scene_graph *graph)
{
    ns_json *json = ns_json_new(false);
    ns_json_scene(json, graph);
    ns_json_array(json, "triplets");
    for (int i = 0; i < graph->count; i++) {
        ns_json_object(json, NULL);
        ns_json_triplet(json, graph, &graph->triplets[i]);
        ns_json_end_object(json);
    }
    ns_json_end_array(json);
    char *line = ns_json_finish(json);
    fprintf(out, "%s\n", line);
    free(line);
}

static void put_field(FILE *out, const char *text)
{
    ns_put_csv(out, text);
    fputc(',', out);
}

static void put_entity(FILE *out, const ns_scene_graph *graph, int entity)
{
    fprintf(out, "%d,", entity);
    put_field(out, ns_entity_class(graph, entity));
}

static void put_box(FILE *out, const ns_scene_graph *graph, int entity)
{
    for (int side = 0; side < 4; side++)
        fprintf(out, ",%.7g", graph->prediction.entities.list[entity].box[side]);
}

void ns_write_graph_triples(FILE *out, const ns_scene_graph *graph)
{
    for (int i = 0; i < graph->count; i++) {
        const ns_ranked_triplet *triplet = &graph->triplets[i];
        put_field(out, graph->source);
        put_field(out, graph->scene.id);
        put_entity(out, graph, triplet->subject);
        put_field(out, graph->vocabulary->predicates.names[triplet->predicate]);
        put_entity(out, graph, triplet->object);
        fprintf(out, "%.7g,%.7g", ns_triplet_probability(graph, triplet), triplet->score);
        put_box(out, graph, triplet->subject);
        put_box(out, graph, triplet->object);
        fputc('\n', out);
    }
}

void ns_write_graph_dot(FILE *out, const ns_scene_graph *graph)
{
    bool linked[NS_MAX_ENTITIES] = {0};
    for (int i = 0; i < graph->count; i++)
        linked[graph->triplets[i].subject] = linked[graph->triplets[i].object] = true;
    fputs("digraph {\n  label=\"", out);
    ns_put_dot(out, graph->scene.id);
    fputs("\";\n  node [shape=box];\n", out);
    for (int i = 0; i < graph->prediction.entities.count; i++) {
        if (!linked[i])
            continue;
        fprintf(out, "  %d [label=\"", i);
        ns_put_dot(out, ns_entity_class(graph, i));
        fprintf(out, "#%d\"];\n", i);
    }
    for (int i = 0; i < graph->count; i++) {
        const ns_ranked_triplet *triplet = &graph->triplets[i];
        fprintf(out, "  %d -> %d [label=\"", triplet->subject, triplet->object);
        ns_put_dot(out, graph->vocabulary->predicates.names[triplet->predicate]);
        fprintf(out, " %.2f\"];\n", ns_triplet_probability(graph, triplet));
    }
    fputs("}\n", out);
}
