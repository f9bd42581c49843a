#include "data/images/compose.h"

#include "core/file.h"
#include "core/intern.h"
#include "core/memory.h"
#include "core/text.h"
#include "data/cache.h"
#include "data/content.h"
#include "data/images/balanced.h"
#include "data/images/combinations.h"
#include "data/images/concept_labels.h"
#include "data/images/mnist.h"
#include "logic/evaluate.h"
#include "logic/solve.h"

#define MAX_INSTANCES 1e9

/* The images of one class that a split may use. They are sampled without replacement, and
 * shuffled again once all are used. */
typedef struct {
    int32_t *images;
    int64_t count, drawn;
} class_pool;

typedef struct {
    const ns_dataset_settings *settings;
    const ns_knowledge *knowledge;
    int objects;
    int32_t rare_label; /* for data.balanced */
    uint64_t key;
    ns_mnist mnist;
    const uint64_t *contents[2]; /* of the training file's images, and the test file's */
    ns_interner learned; /* those that training or validation may show, as far as composed */
} composer;

/* Validation takes the front of each class's shuffled training images, and training the rest. */
static void fill_pools(const composer *c, const ns_classed_images *set, ns_split_id id,
                       class_pool pools[NS_IDX_CLASSES])
{
    for (int64_t image = 0; image < set->images.count; image++) {
        class_pool *own = &pools[set->classes[image]];
        NS_GROW(own->images, own->count);
        own->images[own->count++] = (int32_t)image;
    }
    double share = c->settings->validation_share;
    for (int class = 0; class < NS_IDX_CLASSES && id <= NS_VALIDATION; class ++) {
        class_pool *own = &pools[class];
        if (own->count == 0)
            continue;
        ns_shuffle(own->images, own->count,
                   ns_subkey(ns_subkey(c->key, NS_SPLITS), (uint64_t) class));
        int64_t held_out = NS_MIN(own->count - 1, NS_MAX(1, llround(share * (double)own->count)));
        own->count = id == NS_TRAIN ? own->count - held_out : held_out;
        if (id == NS_TRAIN)
            memmove(own->images, own->images + held_out, (size_t)own->count * sizeof(int32_t));
    }
}

static void note_learned(composer *c, int32_t image)
{
    if (c->contents[0][image] != NS_ANONYMOUS)
        ns_intern(&c->learned, &(int64_t){(int64_t)c->contents[0][image]}, 1);
}

/* Takes the copies of learned images out of the pools. False if that empties one. */
static bool remove_copies(const composer *c, ns_split *split, ns_split_id id, class_pool *pools)
{
    const uint64_t *contents = c->contents[id >= NS_TEST];
    bool drops = ns_drops_overlap(c->settings->overlap, id), leaves_some = true;
    for (class_pool *own = pools; id != NS_TRAIN && own < pools + NS_IDX_CLASSES; own++) {
        int64_t kept = 0;
        for (int64_t at = 0; at < own->count; at++) {
            if (!drops ||
                ns_intern_find(&c->learned, &(int64_t){(int64_t)contents[own->images[at]]}, 1) < 0)
                own->images[kept++] = own->images[at];
        }
        split->dropped[NS_COPIED_IMAGES] += own->count - kept;
        leaves_some &= kept > 0 || own->count == 0;
        own->count = kept;
    }
    return leaves_some;
}

/* Before the split's images are renumbered. */
static void count_seen(const composer *c, ns_split *split, ns_split_id id)
{
    for (int64_t example = 0; id != NS_TRAIN && example < split->examples; example++) {
        bool seen = false;
        for (int object = 0; object < c->objects; object++) {
            uint64_t content =
                c->contents[id >= NS_TEST][split->image_of[example * c->objects + object]];
            seen |= ns_intern_find(&c->learned, &(int64_t){(int64_t)content}, 1) >= 0;
        }
        split->seen += seen;
    }
}

static int32_t sample(class_pool *from, ns_random *random)
{
    int64_t at = from->drawn++ % from->count;
    if (at == 0)
        ns_shuffle(from->images, from->count, ns_random_next(random));
    return from->images[at];
}

/* Gives the split's images from `first` on their classes. */
static void note_classes(const ns_split *split, int32_t **truth, int64_t first,
                         const ns_classed_images *set)
{
    *truth = ns_resize(*truth, split->images.count, sizeof **truth);
    for (int64_t image = first; image < split->images.count; image++)
        (*truth)[image] = set->classes[split->place[image]];
}

/* Lists the images that the split shows, and renumbers image_of from the file to that list. */
static int32_t *keep_used_images(ns_split *split, int objects, const ns_classed_images *set)
{
    int32_t *number = NS_NEW(int32_t, set->images.count); /* from 1; 0 is unused */
    int64_t used = 0;
    for (int64_t at = 0; at < split->examples * objects; at++) {
        int32_t place = split->image_of[at];
        if (number[place] == 0) {
            NS_GROW(split->place, used);
            split->place[used++] = place;
            number[place] = (int32_t)used;
        }
        split->image_of[at] = number[place] - 1;
    }
    free(number);
    split->file = ns_format("%s", set->images_path);
    split->places = set->images.count;
    split->images = ns_images_like(&set->images, used);
    int32_t *truth = NULL;
    note_classes(split, &truth, 0, set);
    return truth;
}

/* The classes are those of `combination`, or else are drawn. */
static ns_status draw_classes(const composer *c, int64_t example, const int32_t *combination,
                              ns_random *random, int32_t *classes, int32_t *label, ns_error *err)
{
    const ns_config *config = c->settings->config;
    if (!combination && c->settings->balanced)
        return ns_draw_balanced(c->knowledge, c->rare_label, example % 2, random, classes, label,
                                err) == NS_OK
                   ? NS_OK
                   : ns_config_blame(config, "data.balanced", err);
    if (combination)
        memcpy(classes, combination, (size_t)c->objects * sizeof *classes);
    if (combination ? ns_draw_label(c->knowledge, classes,
                                    ns_subkey(~random->key, (uint64_t)example), label)
                    : ns_draw_example(c->knowledge, random, classes, label))
        return NS_OK;
    return ns_config_fail(config, "knowledge.label", err,
                          "divides by zero for %s; list the others in data.combinations",
                          ns_list_text(classes, c->objects).text);
}

/* Examples take the combinations in turn. Training then gets one more for each extra combination.
 */
static ns_status draw_examples(const composer *c, ns_split *split, ns_split_id id,
                               const ns_int_table *combinations, const ns_classed_images *set,
                               class_pool *pools, ns_error *err)
{
    int label_size = c->knowledge->diagram.label_size;
    const ns_int_table *extra = c->settings->extra_combinations;
    int64_t ordinary = split->examples;
    split->examples += id == NS_TRAIN ? extra->rows : 0;
    split->image_of = NS_NEW(int32_t, split->examples * c->objects);
    split->labels = NS_NEW(int32_t, split->examples * label_size);
    ns_random random = {ns_subkey(c->key, id), 0};
    for (int64_t example = 0; example < split->examples; example++) {
        int32_t *row = split->image_of + example * c->objects; /* classes first, then images */
        const int32_t *combination =
            example >= ordinary ? extra->values + (example - ordinary) * c->objects
            : combinations->rows > 0
                ? combinations->values + example % combinations->rows * c->objects
                : NULL;
        NS_TRY(draw_classes(c, example, combination, &random, row,
                            split->labels + example * label_size, err));
        for (int object = 0; object < c->objects; object++) {
            if (row[object] >= NS_IDX_CLASSES || pools[row[object]].count == 0)
                return ns_fail(err, NS_BAD_INPUT,
                               "%s: too few pictures of class %d for the %s split",
                               set->classes_path, row[object], ns_split_names[id]);
            row[object] = sample(&pools[row[object]], &random);
        }
    }
    return NS_OK;
}

/* The defaults for each combination are rsbench's. */
static ns_status count_examples(const composer *c, ns_split_id id, int64_t combinations,
                                int64_t *examples, ns_error *err)
{
    *examples = c->settings->examples[id];
    if (*examples == 0 && combinations > 0)
        *examples = combinations * (id == NS_TRAIN ? 420 : 120);
    else if (*examples == 0)
        *examples = id == NS_TRAIN ? 10000 : 2000;
    if ((double)*examples * c->objects > MAX_INSTANCES)
        return ns_config_fail(c->settings->config, ns_examples_keys[id], err,
                              "examples times objects is past the limit of %g", MAX_INSTANCES);
    return NS_OK;
}

static ns_status draw_split(composer *c, ns_dataset *dataset, ns_split_id id,
                            const ns_int_table *combinations, class_pool *pools, ns_error *err)
{
    const ns_classed_images *set = id <= NS_VALIDATION ? &c->mnist.train : &c->mnist.test;
    ns_split *split = &dataset->splits[id];
    fill_pools(c, set, id, pools);
    if (!remove_copies(c, split, id, pools))
        return id >= NS_TEST
                   ? NS_OK
                   : ns_fail(
                         err, NS_BAD_INPUT,
                         "%s: a class has only copies of training pictures left for validation; "
                         "data.overlap = \"keep\" scores on pictures that training has seen",
                         set->images_path);
    NS_TRY(count_examples(c, id, combinations->rows, &split->examples, err));
    NS_TRY(draw_examples(c, split, id, combinations, set, pools, err));
    if (!ns_drops_overlap(c->settings->overlap, id))
        count_seen(c, split, id);
    dataset->truth[id] = keep_used_images(split, c->objects, set);
    for (const class_pool *own = pools; id <= NS_VALIDATION && own < pools + NS_IDX_CLASSES;
         own++) {
        for (int64_t at = 0; at < own->count; at++)
            note_learned(c, own->images[at]);
    }
    return NS_OK;
}

static ns_status compose_split(composer *c, ns_dataset *dataset, ns_split_id id, ns_error *err)
{
    const ns_int_table *combinations = c->settings->combinations[id];
    ns_int_table derived = {0};
    if (id == NS_OOD1 && combinations->rows == 0) {
        derived = ns_unseen_combinations(c->knowledge, c->settings->combinations[NS_TRAIN]);
        combinations = &derived;
    }
    ns_status status = NS_OK;
    if (id < NS_OOD1 || combinations->rows > 0) {
        class_pool pools[NS_IDX_CLASSES] = {0};
        status = draw_split(c, dataset, id, combinations, pools, err);
        for (int class = 0; class < NS_IDX_CLASSES; class ++)
            free(pools[class].images);
    }
    free(derived.values);
    return status;
}

typedef struct {
    const ns_classed_images *set;
    ns_split *train;
    int32_t *number; /* [set's images] in the split, from 1; or 0 */
} labelling;

static ns_status find_labelled(void *context, const ns_image_csv *csv, int32_t *image,
                               ns_error *err)
{
    const labelling *l = context;
    int32_t place;
    NS_TRY(ns_image_number(csv, l->set->images_path, l->set->images.count, &place, err));
    int32_t *number = &l->number[place];
    if (*number == 0) {
        NS_GROW(l->train->place, l->train->images.count);
        l->train->place[l->train->images.count] = place;
        *number = (int32_t)++l->train->images.count;
    }
    *image = *number - 1;
    return NS_OK;
}

/* Validation gives way to concept labels of its images, unless it would lose over half of them.
 * The images from `shown` on have joined training for their labels alone. */
static void spare_validation(const composer *c, ns_split *train, int64_t shown)
{
    bool *held = NS_NEW(bool, c->mnist.train.images.count);
    class_pool pools[NS_IDX_CLASSES] = {0};
    fill_pools(c, &c->mnist.train, NS_VALIDATION, pools);
    int64_t all = 0, labelled = 0, kept = shown;
    for (class_pool *own = pools; own < pools + NS_IDX_CLASSES; free(own++->images)) {
        for (int64_t at = 0; at < own->count; at++, all++)
            held[own->images[at]] = true;
    }
    for (int64_t image = shown; image < train->images.count; image++)
        labelled += held[train->place[image]];
    for (int64_t image = shown; image < train->images.count; image++) {
        if (2 * labelled > all && held[train->place[image]])
            continue;
        train->place[kept] = train->place[image];
        train->given[kept++] = train->given[image];
    }
    train->dropped[NS_VALIDATION_LABELS] = train->images.count - kept;
    train->images.count = kept;
    free(held);
}

static ns_status read_concept_labels(composer *c, ns_dataset *dataset, ns_error *err)
{
    const ns_classed_images *set = &c->mnist.train;
    ns_split *train = &dataset->splits[NS_TRAIN];
    labelling l = {set, train, NS_NEW(int32_t, set->images.count)};
    int64_t shown = train->images.count;
    for (int32_t image = 0; image < shown; image++)
        l.number[train->place[image]] = image + 1;
    ns_status status =
        ns_concept_labels_read(train, c->settings, c->knowledge, find_labelled, &l, err);
    if (status == NS_OK && train->given && ns_drops_overlap(c->settings->overlap, NS_VALIDATION))
        spare_validation(c, train, shown);
    note_classes(train, &dataset->truth[NS_TRAIN], shown, set);
    for (int64_t image = shown; image < train->images.count; image++)
        note_learned(c, train->place[image]);
    free(l.number);
    return status;
}

static uint64_t hash_files(uint64_t key, const ns_classed_images *set, const uint64_t *contents)
{
    key = ns_hash(key, contents, (size_t)set->images.count * sizeof *contents);
    return ns_hash(key, set->classes, (size_t)set->images.count);
}

static ns_status compose(composer *c, ns_dataset *dataset, ns_error *err)
{
    c->contents[0] = c->mnist.train.contents;
    c->contents[1] = c->mnist.test.contents;
    NS_TRY(compose_split(c, dataset, NS_TRAIN, err));
    NS_TRY(read_concept_labels(c, dataset, err));
    for (ns_split_id id = NS_VALIDATION; id < NS_SPLITS; id++)
        NS_TRY(compose_split(c, dataset, id, err));
    if (!dataset->splits[NS_TRAIN].given)
        dataset->source = hash_files(hash_files(0, &c->mnist.train, c->contents[0]), &c->mnist.test,
                                     c->contents[1]);
    return NS_OK;
}

/* All but the splits' pixels. */
static ns_status plan(composer *c, ns_dataset *dataset, ns_error *err)
{
    const ns_dataset_settings *settings = c->settings;
    const ns_knowledge *knowledge = c->knowledge;
    if (knowledge->vocabulary.concepts != 1)
        return ns_config_fail(settings->config, "knowledge.concepts", err,
                              "the mnist format has one concept a picture, but %d are declared",
                              knowledge->vocabulary.concepts);
    if (!ns_knowledge_is_function(knowledge))
        return ns_config_fail(settings->config, "data.format", err,
                              "relations, further labels and varying objects need a manifest");
    for (ns_split_id id = NS_TEST; id < NS_SPLITS; id++)
        NS_TRY(ns_check_combinations(settings->combinations[id], knowledge, settings->config,
                                     ns_combinations_keys[id], err));
    NS_TRY(ns_check_combinations(settings->extra_combinations, knowledge, settings->config,
                                 "data.extra_combinations", err));
    if (settings->balanced && settings->combinations[NS_TRAIN]->rows > 0)
        return ns_config_fail(settings->config, "data.balanced", err,
                              "data.combinations gives the examples");
    if (settings->balanced && ns_find_rare_label(knowledge, &c->rare_label, err) != NS_OK)
        return ns_config_blame(settings->config, "data.balanced", err);
    const char *folder = settings->dir;
    if (!*folder)
        return ns_config_fail(settings->config, "data.dir", err,
                              "is missing; the mnist format needs a folder of IDX files here");
    if (!ns_exists(folder))
        return ns_config_fail(settings->config, "data.dir", err, "%s: no such folder", folder);
    NS_TRY(ns_mnist_read(&c->mnist, folder, err));
    return compose(c, dataset, err);
}

static ns_status take_pixels(const composer *c, ns_dataset *dataset, ns_comm *host, ns_error *err)
{
    uint64_t key = 0;
    for (const ns_split *split = dataset->splits; split < dataset->splits + NS_SPLITS; split++)
        key = ns_hash(ns_subkey(key, ns_bytes_per_image(&split->images)), split->place,
                      (size_t)split->images.count * sizeof *split->place);
    NS_TRY(ns_check_same_data(host, key, "the data differs from what rank 0 read", err));
    NS_TRY(ns_mnist_take(&c->mnist.train, dataset->splits, NS_TEST, host, err));
    return ns_mnist_take(&c->mnist.test, dataset->splits + NS_TEST, NS_SPLITS - NS_TEST, host, err);
}

ns_status ns_dataset_compose(ns_dataset *dataset, const ns_dataset_settings *settings,
                             const ns_knowledge *knowledge, ns_comm *host, ns_error *err)
{
    *dataset = (ns_dataset){0};
    composer c = {.settings = settings,
                  .knowledge = knowledge,
                  .objects = knowledge->vocabulary.objects,
                  .key = ns_subkey(settings->seed, NS_FOR_DATA)};
    ns_status status = ns_comm_agree(host, plan(&c, dataset, err), err);
    ns_interner_free(&c.learned);
    if (status == NS_OK)
        status = take_pixels(&c, dataset, host, err);
    ns_mnist_free(&c.mnist);
    return status;
}
