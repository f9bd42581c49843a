#include "data/generate.h"

#include "core/memory.h"
#include "data/concept_labels.h"
#include "data/extra_labels.h"
#include "io/resize.h"
#include "logic/labels.h"

#define MOST_BYTES 16e9
#define PROBES 256 /* assignments that show which labels there are */

/* Results depend on these values. */
enum { FOR_ASSIGNMENTS, FOR_PICTURES };

typedef struct {
    const ns_generator *generator;
    const ns_config *config;
    const ns_knowledge *knowledge;
} task;

static const char *const size_keys[] = {"data.train_examples", "data.validation_examples",
                                        "data.test_examples"};

static uint64_t key_for(const task *t, int purpose, ns_split_id id)
{
    uint64_t key = ns_subkey((uint64_t)ns_config_int(t->config, "seed"), NS_FOR_DATA);
    return ns_subkey(ns_subkey(key, (uint64_t)purpose), id);
}

static int place_among(const char *name, const char *const *names, int count)
{
    for (int at = 0; at < count; at++) {
        if (strcmp(names[at], name) == 0)
            return at;
    }
    return -1;
}

static int attribute_of(const task *t, int concept)
{
    for (int at = 0; at < t->generator->attribute_count; at++) {
        if (strcmp(t->generator->attributes[at].name, t->knowledge->vocabulary.names[concept]) == 0)
            return at;
    }
    return -1;
}

/* The generator's number for a value, or −1. Names may come in any order. */
static int drawn_value(const task *t, int concept, int32_t value)
{
    const ns_attribute *attribute = &t->generator->attributes[attribute_of(t, concept)];
    ns_domain domain = ns_concept_domain(&t->knowledge->vocabulary, concept);
    return domain.names ? place_among(domain.names[value], attribute->values, attribute->size)
                        : value;
}

static ns_status refuse_concept(const task *t, int concept, ns_error *err)
{
    ns_text_builder builder;
    FILE *out = ns_text_begin(&builder);
    for (int at = 0; at < t->generator->attribute_count; at++) {
        const ns_attribute *attribute = &t->generator->attributes[at];
        fprintf(out, " %s = [", attribute->name);
        for (int value = 0; value < attribute->size; value++)
            fprintf(out, "%s\"%s\"", value ? ", " : "", attribute->values[value]);
        fputs("];", out);
    }
    char *offer = ns_text_end(&builder);
    ns_error_set(err, "%s does not fit the %s format, which draws {%s }",
                 t->knowledge->vocabulary.names[concept], ns_config_text(t->config, "data.format"),
                 offer);
    free(offer);
    return ns_config_blame(t->config, "knowledge.concepts", err);
}

static ns_status check_knowledge(const task *t, ns_error *err)
{
    const ns_vocabulary *vocabulary = &t->knowledge->vocabulary;
    int objects = t->generator->objects;
    if (objects > 0 && (vocabulary->objects != objects || vocabulary->optional_objects > 0))
        return ns_config_fail(t->config,
                              vocabulary->objects != objects ? "knowledge.objects"
                                                             : "knowledge.fewest_objects",
                              err, "every example of the %s format has %d objects",
                              ns_config_text(t->config, "data.format"), objects);
    for (int concept = 0; concept < vocabulary->concepts; concept ++) {
        int at = attribute_of(t, concept);
        bool fits = at >= 0 && t->generator->attributes[at].size == vocabulary->sizes[concept];
        for (int32_t value = 0; fits && value < vocabulary->sizes[concept]; value++)
            fits = drawn_value(t, concept, value) >= 0;
        if (!fits)
            return refuse_concept(t, concept, err);
    }
    return NS_OK;
}

/* Uniform. False if it has no label. */
static bool draw_assignment(const ns_knowledge *knowledge, ns_random *random, int32_t *assignment,
                            int32_t *label)
{
    const ns_vocabulary *vocabulary = &knowledge->vocabulary;
    for (int slot = 0; slot < knowledge->diagram.slots; slot++)
        assignment[slot] = ns_random_below(random, vocabulary->sizes[slot % vocabulary->concepts]);
    return ns_knowledge_label(knowledge, assignment, label);
}

static uint64_t label_hash(const task *t, const int32_t *label)
{
    return ns_hash(0, label, (size_t)t->knowledge->diagram.label_size * sizeof *label);
}

/* The hashes of the labels that are common enough to be drawn by rejection. */
static int common_labels(const task *t, uint64_t hashes[PROBES])
{
    int32_t *assignment = NS_NEW(int32_t, t->knowledge->diagram.slots);
    int32_t *label = NS_NEW(int32_t, t->knowledge->diagram.label_size);
    ns_random random = {key_for(t, FOR_ASSIGNMENTS, NS_SPLITS), 0};
    int count = 0;
    for (int probe = 0; probe < PROBES; probe++) {
        if (!draw_assignment(t->knowledge, &random, assignment, label))
            continue;
        int at = 0;
        for (hashes[count] = label_hash(t, label); hashes[at] != hashes[count];)
            at++;
        count += at == count;
    }
    free(label);
    free(assignment);
    return count;
}

/* A balanced split's examples take the labels in turn. */
static ns_status draw_examples(const task *t, ns_dataset *dataset, ns_split_id id, ns_error *err)
{
    uint64_t labels[PROBES];
    int kinds = common_labels(t, labels);
    if (kinds == 0)
        return ns_config_fail(t->config, "knowledge.label", err,
                              "gives no label to any of %d random assignments", PROBES);
    ns_split *split = &dataset->splits[id];
    int64_t slots = t->knowledge->diagram.slots, label_size = t->knowledge->diagram.label_size;
    split->pictures.count = split->examples * t->knowledge->vocabulary.objects;
    split->picture_of = NS_NEW(int32_t, split->pictures.count);
    for (int32_t picture = 0; picture < split->pictures.count; picture++)
        split->picture_of[picture] = picture;
    split->labels = NS_NEW(int32_t, split->examples * label_size);
    dataset->truth[id] = NS_NEW(int32_t, split->examples * slots);
    ns_random random = {key_for(t, FOR_ASSIGNMENTS, id), 0};
    for (int64_t example = 0; example < split->examples;) {
        int32_t *label = split->labels + example * label_size;
        example +=
            draw_assignment(t->knowledge, &random, dataset->truth[id] + example * slots, label) &&
            (!t->generator->balanced || label_hash(t, label) == labels[example % kinds]);
    }
    if (id == NS_TRAIN && ns_label_columns(t->knowledge) > 1)
        ns_add_extra_labels(split, dataset->truth[id], t->knowledge,
                            ns_config_int(t->config, "data.extra_label_examples"));
    return NS_OK;
}

static ns_pictures picture_shape(const task *t)
{
    const ns_int_table *size = ns_config_table(t->config, "data.size");
    return (ns_pictures){.height = size->columns ? size->values[0] : t->generator->side,
                         .width =
                             size->columns ? size->values[size->columns - 1] : t->generator->side,
                         .channels = ns_config_int(t->config, "data.channels") == 1 ? 1 : 3};
}

static ns_status plan_split(const task *t, ns_dataset *dataset, ns_split_id id, ns_error *err)
{
    ns_split *split = &dataset->splits[id];
    split->examples = ns_config_int(t->config, size_keys[id]);
    if (split->examples == 0)
        split->examples = id == NS_TRAIN ? 4000 : 1000;
    double bytes = (double)split->examples * t->knowledge->vocabulary.objects *
                   NS_MAX(64, ns_picture_size(&split->pictures));
    if (bytes > MOST_BYTES)
        return ns_config_fail(t->config, size_keys[id], err,
                              "the pictures would take %.0f GB, past the limit of %.0f GB; lower "
                              "this or data.size",
                              bytes / 1e9, MOST_BYTES / 1e9);
    return draw_examples(t, dataset, id, err);
}

static ns_status find_labelled(void *context, const ns_picture_sheet *sheet, int32_t *picture,
                               ns_error *err)
{
    const ns_split *train = context;
    return ns_picture_number(sheet, train->file, train->pictures.count, picture, err);
}

static ns_status plan(const task *t, ns_dataset *dataset, ns_error *err)
{
    NS_TRY(check_knowledge(t, err));
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++)
        dataset->splits[id].pictures = picture_shape(t);
    for (ns_split_id id = NS_TRAIN; id <= NS_TEST; id++)
        NS_TRY(plan_split(t, dataset, id, err));
    for (ns_split_id id = NS_TRAIN; id <= NS_TEST; id++) {
        ns_split *split = &dataset->splits[id];
        split->file = ns_format("the generated %s split", ns_split_names[id]);
        split->places = split->pictures.count;
        split->place = NS_NEW(int32_t, split->places);
        for (int32_t picture = 0; picture < split->places; picture++)
            split->place[picture] = picture;
    }
    ns_split *train = &dataset->splits[NS_TRAIN];
    return ns_concept_labels_read(train, t->config, t->knowledge, find_labelled, train, err);
}

/* Attributes that are no concepts are uniform. */
static ns_image draw_scene(const task *t, const ns_dataset *dataset, ns_split_id id,
                           int64_t example, int32_t (*boxes)[4])
{
    const ns_vocabulary *vocabulary = &t->knowledge->vocabulary;
    const ns_split *split = &dataset->splits[id];
    int objects =
        ns_label_objects(t->knowledge, split->labels + example * t->knowledge->diagram.label_size);
    int64_t attributes = t->generator->attribute_count;
    int32_t *values = NS_NEW(int32_t, objects * attributes);
    ns_random random = {ns_subkey(key_for(t, FOR_PICTURES, id), (uint64_t)example), 0};
    for (int object = 0; object < objects; object++) {
        int32_t *own = values + object * attributes;
        int64_t picture = split->picture_of[example * vocabulary->objects + object];
        for (int at = 0; at < attributes; at++)
            own[at] = ns_random_below(&random, t->generator->attributes[at].size);
        for (int concept = 0; concept < vocabulary->concepts; concept ++)
            own[attribute_of(t, concept)] = drawn_value(
                t, concept, dataset->truth[id][picture * vocabulary->concepts + concept]);
    }
    ns_image scene = t->generator->draw(values, objects, ns_random_next(&random), boxes);
    free(values);
    return scene;
}

ns_image ns_generated_scene(const ns_dataset *dataset, const ns_generator *generator,
                            const ns_config *config, const ns_knowledge *knowledge, ns_split_id id,
                            int64_t example, int32_t (*boxes)[4])
{
    return draw_scene(&(task){generator, config, knowledge}, dataset, id, example, boxes);
}

/* An example's pictures follow each other. Those in the share get their pixels. */
static void crop_example(const task *t, const ns_dataset *dataset, ns_split_id id, int64_t example,
                         ns_share share)
{
    const ns_pictures *pictures = &dataset->splits[id].pictures;
    int objects = t->knowledge->vocabulary.objects;
    const int32_t *own = dataset->splits[id].picture_of + example * objects;
    if (own[0] + objects <= share.begin || own[0] >= share.begin + share.count)
        return;
    int32_t(*boxes)[4] = ns_alloc(objects, sizeof *boxes);
    ns_image scene = draw_scene(t, dataset, id, example, boxes);
    for (int object = 0; object < objects && own[object] != NS_PADDING; object++) {
        ns_image crop = {pictures->width, pictures->height, pictures->channels, 1,
                         pictures->pixels + (size_t)own[object] * ns_picture_bytes(pictures)};
        ns_image_resize(&scene, boxes[object], &crop);
    }
    free(scene.pixels);
    free(boxes);
}

ns_status ns_dataset_generate(ns_dataset *dataset, const ns_generator *generator,
                              const ns_config *config, const ns_knowledge *knowledge, ns_comm *host,
                              int threads, ns_error *err)
{
    *dataset = (ns_dataset){0};
    task t = {generator, config, knowledge};
    NS_TRY(ns_comm_agree(host, plan(&t, dataset, err), err));
    for (ns_split_id id = NS_TRAIN; id <= NS_TEST; id++) {
        ns_pictures *pictures = &dataset->splits[id].pictures;
        pictures->pixels = ns_alloc(pictures->count, ns_picture_bytes(pictures));
        ns_share share = ns_comm_share(host, pictures->count);
#pragma omp parallel for schedule(dynamic, 16) num_threads(threads)
        for (int64_t example = 0; example < dataset->splits[id].examples; example++)
            crop_example(&t, dataset, id, example, share);
        ns_comm_gather_shares(host, pictures->pixels, pictures->count, ns_picture_bytes(pictures));
    }
    return NS_OK;
}
