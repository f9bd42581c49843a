#include "data/synthetic/generate.h"

#include "core/memory.h"
#include "data/images/concept_labels.h"
#include "data/images/dataset_digest.h"
#include "data/images/set_builder.h"
#include "data/manifest/manifest_splits.h"
#include "data/synthetic/assignments.h"
#include "data/synthetic/extra_labels.h"
#include "io/images/resize.h"
#include "logic/labels.h"

#define MAX_BYTES 16e9

/* Results depend on these values. */
enum { FOR_ASSIGNMENTS, FOR_IMAGES };

typedef struct {
    const ns_generator *generator;
    const ns_dataset_settings *settings;
    const ns_knowledge *knowledge;
    int threads;
} task;

static uint64_t key_for(const task *t, int purpose, ns_split_id id)
{
    uint64_t key = ns_subkey(t->settings->seed, NS_FOR_DATA);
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

/* The generator's number for a value, or −1. Names may come in any order, and some may lack. */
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
                 t->knowledge->vocabulary.names[concept], t->settings->format_name, offer);
    free(offer);
    return ns_config_blame(t->settings->config, "knowledge.concepts", err);
}

static ns_status check_knowledge(const task *t, ns_error *err)
{
    const ns_vocabulary *vocabulary = &t->knowledge->vocabulary;
    int objects = t->generator->objects;
    if (objects > 0 && (vocabulary->objects != objects || vocabulary->optional_objects > 0))
        return ns_config_fail(
            t->settings->config,
            vocabulary->objects != objects ? "knowledge.objects" : "knowledge.fewest_objects", err,
            "every example of the %s format has %d objects", t->settings->format_name, objects);
    if (objects == 0 && ns_label_columns(t->knowledge) > 1)
        return ns_config_fail(t->settings->config, "knowledge.extra_labels", err,
                              "the %s format gives only one label", t->settings->format_name);
    if (!ns_can_walk(&t->knowledge->diagram) &&
        (objects == 0 || !ns_knowledge_is_function(t->knowledge)) &&
        !*t->settings->manifests[NS_TRAIN])
        return ns_config_fail(t->settings->config, "data.format", err,
                              "drawing such examples needs knowledge that has a diagram, and no "
                              "uncertain facts; give them in a manifest");
    for (int concept = 0; concept < vocabulary->concepts; concept ++) {
        int at = attribute_of(t, concept);
        bool fits = at >= 0 && (ns_concept_domain(vocabulary, concept).names ||
                                t->generator->attributes[at].size == vocabulary->sizes[concept]);
        for (int32_t value = 0; fits && value < vocabulary->sizes[concept]; value++)
            fits = drawn_value(t, concept, value) >= 0;
        if (!fits)
            return refuse_concept(t, concept, err);
    }
    return NS_OK;
}

static ns_image_set image_shape(const task *t)
{
    const ns_dataset_settings *s = t->settings;
    return (ns_image_set){.height = s->size_sides ? s->size.height : t->generator->side,
                          .width = s->size_sides ? s->size.width : t->generator->side,
                          .channels = s->channels == 1 ? 1 : 3};
}

static ns_status check_size(const task *t, const char *key, double images, ns_error *err)
{
    ns_image_set shape = image_shape(t);
    double bytes = images * NS_MAX(64, ns_values_per_image(&shape));
    if (bytes > MAX_BYTES)
        return ns_config_fail(t->settings->config, key, err,
                              "the pictures could take %.0f GB, past the limit of %.0f GB; ask for "
                              "fewer, or lower data.size",
                              bytes / 1e9, MAX_BYTES / 1e9);
    return NS_OK;
}

static ns_status draw_split(const task *t, ns_dataset *dataset, ns_split_id id, ns_error *err)
{
    if (*t->settings->manifests[id])
        return ns_config_fail(t->settings->config, ns_manifest_keys[id], err, "needs data.train");
    if (id > NS_TEST)
        return NS_OK;
    ns_split *split = &dataset->splits[id];
    split->examples = t->settings->examples[id];
    if (split->examples == 0)
        split->examples = id == NS_TRAIN ? 4000 : 1000;
    NS_TRY(check_size(t, ns_examples_keys[id],
                      (double)split->examples * t->knowledge->vocabulary.objects, err));
    uint64_t key = key_for(t, FOR_ASSIGNMENTS, id);
    dataset->truth[id] = t->generator->objects > 0
                             ? ns_draw_assignments(split, t->knowledge, t->generator->balanced, key)
                             : ns_draw_lists(split, t->knowledge, key);
    if (!dataset->truth[id])
        return ns_config_fail(t->settings->config, "knowledge.label", err,
                              "gives a label to none of the examples that were drawn");
    if (id == NS_TRAIN && ns_label_columns(t->knowledge) > 1)
        ns_add_extra_labels(split, dataset->truth[id], t->knowledge,
                            t->settings->extra_label_examples, t->settings->random_extra_labels);
    return NS_OK;
}

static ns_status choose_examples(const task *t, ns_dataset *dataset, ns_error *err)
{
    if (!*t->settings->manifests[NS_TRAIN]) {
        for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++)
            NS_TRY(draw_split(t, dataset, id, err));
        return NS_OK;
    }
    ns_selection selection;
    ns_status status =
        ns_manifest_splits_without_images(dataset, &selection, t->settings, t->knowledge, err);
    int32_t images = selection.image_index.regions.count;
    ns_selection_free(&selection);
    return status == NS_OK ? check_size(t, "data.train", images, err) : status;
}

static ns_status find_labelled(void *context, const ns_image_csv *csv, int32_t *image,
                               ns_error *err)
{
    const ns_split *train = context;
    return ns_image_number(csv, train->file, train->images.count, image, err);
}

static ns_status plan(const task *t, ns_dataset *dataset, ns_error *err)
{
    NS_TRY(check_knowledge(t, err));
    NS_TRY(choose_examples(t, dataset, err));
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        ns_split *split = &dataset->splits[id];
        split->places = split->images.count;
        split->images = image_shape(t);
        split->images.count = split->places;
        split->file = ns_format("the generated %s split", ns_split_names[id]);
        split->place = NS_NEW(int32_t, split->places);
        for (int32_t image = 0; image < split->places; image++)
            split->place[image] = image;
    }
    ns_split *train = &dataset->splits[NS_TRAIN];
    return ns_concept_labels_read(train, t->settings, t->knowledge, find_labelled, train, err);
}

ns_status ns_outline_generated(ns_dataset *dataset, const ns_dataset_settings *settings,
                               const ns_knowledge *knowledge, ns_error *err)
{
    *dataset = (ns_dataset){0};
    return plan(&(task){settings->generator, settings, knowledge, 1}, dataset, err);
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
    ns_random random = {ns_subkey(key_for(t, FOR_IMAGES, id), (uint64_t)example), 0};
    for (int object = 0; object < objects; object++) {
        int32_t *own = values + object * attributes;
        int64_t image = split->image_of[example * vocabulary->objects + object];
        for (int at = 0; at < attributes; at++)
            own[at] = ns_random_below(&random, t->generator->attributes[at].size);
        for (int concept = 0; concept < vocabulary->concepts; concept ++)
            own[attribute_of(t, concept)] =
                drawn_value(t, concept, dataset->truth[id][image * vocabulary->concepts + concept]);
    }
    ns_image scene = t->generator->draw(values, objects, ns_random_next(&random), boxes);
    free(values);
    return scene;
}

ns_image ns_generated_scene(const ns_dataset *dataset, const ns_dataset_settings *settings,
                            const ns_knowledge *knowledge, ns_split_id id, int64_t example,
                            int32_t (*boxes)[4])
{
    return draw_scene(&(task){settings->generator, settings, knowledge, 1}, dataset, id, example,
                      boxes);
}

typedef struct {
    const task *task;
    const ns_dataset *dataset;
    ns_split_id id;
} drawing;

/* Those of its images that are in the share get their pixels, which begin with the share's. */
static void crop_example(const drawing *d, int64_t example, ns_share share, uint8_t *pixels)
{
    const ns_image_set *images = &d->dataset->splits[d->id].images;
    int objects = d->task->knowledge->vocabulary.objects;
    const int32_t *own = d->dataset->splits[d->id].image_of + example * objects;
    int32_t(*boxes)[4] = ns_alloc(objects, sizeof *boxes);
    ns_image scene = draw_scene(d->task, d->dataset, d->id, example, boxes);
    for (int object = 0; object < objects && own[object] != NS_PADDING; object++) {
        int64_t at = own[object] - share.begin;
        if (at >= 0 && at < share.count)
            ns_image_resize(&scene, boxes[object],
                            &(ns_image){images->width, images->height, images->channels, 1,
                                        .pixels = pixels + at * ns_bytes_per_image(images)});
    }
    free(scene.pixels);
    free(boxes);
}

/* Images are numbered in the order of their examples. */
static int64_t example_of(const drawing *d, int64_t image)
{
    const ns_split *split = &d->dataset->splits[d->id];
    int64_t low = 0;
    for (int64_t high = split->examples; high - low > 1;) {
        int64_t middle = (low + high) / 2;
        bool begun = split->image_of[middle * d->task->knowledge->vocabulary.objects] <= image;
        *(begun ? &low : &high) = middle;
    }
    return low;
}

static void draw_images(const void *self, int64_t first, int64_t count, uint8_t *pixels)
{
    const drawing *d = self;
    int64_t begin = example_of(d, first), end = example_of(d, first + count - 1) + 1;
#pragma omp parallel for schedule(dynamic, 16) num_threads(d->task->threads)
    for (int64_t example = begin; example < end; example++)
        crop_example(d, example, (ns_share){first, count}, pixels);
}

ns_status ns_dataset_generate(ns_dataset *dataset, const ns_dataset_settings *settings,
                              const ns_knowledge *knowledge, ns_comm *host, int threads,
                              ns_error *err)
{
    *dataset = (ns_dataset){0};
    task t = {settings->generator, settings, knowledge, threads};
    NS_TRY(ns_comm_agree(host, plan(&t, dataset, err), err));
    NS_TRY(ns_dataset_agree(dataset, knowledge, 0, host, err));
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        ns_image_set *images = &dataset->splits[id].images;
        *images = ns_build_images(host, images, draw_images, &(drawing){&t, dataset, id});
    }
    return NS_OK;
}
