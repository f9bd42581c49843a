#include "grounding/verdict/readings.h"

#include "core/memory.h"
#include "data/images/withheld.h"
#include "grounding/search/sample.h"
#include "logic/evaluate.h"
#include "logic/labels.h"

#define MIN_EXAMPLES 200
#define MAX_LABELLED 6000
#define IMAGES_AT_ONCE 512

ns_readings ns_readings_new(const ns_knowledge *knowledge, int examples, bool labelled)
{
    const ns_vocabulary *vocabulary = &knowledge->vocabulary;
    int objects = labelled ? vocabulary->objects : 1;
    int64_t rows = (int64_t)examples * objects;
    return (ns_readings){
        examples,
        objects,
        (int)rows,
        NS_NEW(int32_t, rows),
        NS_NEW(float, rows *ns_first_value(vocabulary, vocabulary->concepts)),
        NS_NEW(int32_t, rows * vocabulary->concepts),
        labelled ? NS_NEW(int32_t, (int64_t)examples * knowledge->diagram.label_size) : NULL,
        NS_NEW(bool, examples)};
}

void ns_readings_decide(ns_readings *readings, const ns_knowledge *knowledge)
{
    const ns_vocabulary *vocabulary = &knowledge->vocabulary;
    const ns_diagram *d = &knowledge->diagram;
    const float *log_q = readings->log_q;
    for (int64_t at = 0; at < (int64_t)readings->rows * vocabulary->concepts; at++) {
        int size = vocabulary->sizes[at % vocabulary->concepts];
        readings->values[at] = ns_argmax(log_q, size);
        log_q += size;
    }
    for (int64_t i = 0; readings->labels && i < readings->examples; i++)
        readings->explained[i] = ns_knowledge_holds(knowledge, readings->values + i * d->slots,
                                                    readings->labels + i * d->label_size);
}

/* So many examples as a split of their own. A lone image fills all places of its example, since
 * some methods look at whole examples. */
static ns_split copy_examples(const ns_readings *readings, const ns_image_set *source, int objects,
                              int64_t first, int64_t count)
{
    size_t bytes = ns_bytes_per_image(source);
    ns_split part = {count, NS_NEW(int32_t, count * objects),
                     .images = {0, source->height, source->width, source->channels,
                                ns_alloc(count * readings->objects, bytes), source->features}};
    for (int64_t at = 0; at < count * objects; at++) {
        int64_t row = (first + at / objects) * readings->objects + at % objects;
        if (at % objects >= readings->objects) {
            part.image_of[at] = part.image_of[at - 1];
        } else if (readings->image_of[row] == NS_PADDING) {
            part.image_of[at] = NS_PADDING;
        } else {
            ns_images_read(source, readings->image_of[row], 1,
                           part.images.pixels + part.images.count * bytes);
            part.image_of[at] = (int32_t)part.images.count++;
        }
    }
    return part;
}

static void classify(ns_readings *readings, const ns_classifier *classifier,
                     const ns_context *context, const ns_split *split)
{
    const ns_vocabulary *vocabulary = &classifier->knowledge->vocabulary;
    ns_image_set source = ns_classifier_input(classifier, split).images;
    int64_t values = ns_classifier_values(classifier), objects = readings->objects;
    int64_t step = ns_ceil_div(IMAGES_AT_ONCE, vocabulary->objects);
    for (int64_t first = 0; first < readings->examples; first += step) {
        int64_t count = NS_MIN(step, readings->examples - first);
        ns_split part = copy_examples(readings, &source, vocabulary->objects, first, count);
        ns_predictions predictions = ns_classify(classifier, context, &part);
        for (int64_t at = 0; at < count * objects; at++) {
            int64_t instance = at / objects * vocabulary->objects + at % objects;
            if (part.image_of[instance] != NS_PADDING)
                memcpy(readings->log_q + (first * objects + at) * values,
                       ns_instance_log_probs(&predictions, vocabulary, &part, instance),
                       (size_t)values * sizeof(float));
        }
        ns_predictions_free(&predictions);
        ns_split_free(&part);
    }
    ns_readings_decide(readings, classifier->knowledge);
}

ns_readings ns_read_sample(const ns_classifier *classifier, const ns_context *context,
                           const ns_split *split, int images, bool only_new, uint64_t key)
{
    const ns_knowledge *knowledge = classifier->knowledge;
    int64_t size = knowledge->diagram.label_size, objects = knowledge->vocabulary.objects;
    int32_t *order = ns_order_examples(knowledge, split, key), count = 0;
    bool *taken = NS_NEW(bool, split->images.count);
    for (int64_t at = 0; at < split->examples && (images > 0 || count < MIN_EXAMPLES); at++) {
        int own = ns_label_objects(knowledge, split->labels + order[at] * size);
        bool adds = !only_new;
        for (int object = 0; object < own; object++) {
            adds |= !taken[split->image_of[order[at] * objects + object]];
            taken[split->image_of[order[at] * objects + object]] = true;
        }
        if (adds) {
            order[count++] = order[at];
            images -= own;
        }
    }
    free(taken);
    ns_readings readings = ns_readings_new(knowledge, count, true);
    for (int64_t i = 0; i < count; i++) {
        memcpy(readings.image_of + i * objects, split->image_of + order[i] * objects,
               (size_t)objects * sizeof(int32_t));
        memcpy(readings.labels + i * size, split->labels + order[i] * size,
               (size_t)size * sizeof(int32_t));
    }
    free(order);
    classify(&readings, classifier, context, split);
    return readings;
}

ns_readings ns_read_images(const ns_classifier *classifier, const ns_context *context,
                           const ns_split *split, const int32_t *images, int count)
{
    ns_readings readings = ns_readings_new(classifier->knowledge, count, false);
    memcpy(readings.image_of, images, (size_t)count * sizeof *images);
    classify(&readings, classifier, context, split);
    return readings;
}

/* The withheld ones come first, so that the limit passes over none of them. */
ns_readings ns_read_labelled(const ns_classifier *classifier, const ns_context *context,
                             const ns_split *train)
{
    const int32_t *tables[] = {train->withheld, train->given};
    int32_t *images = NS_NEW(int32_t, MAX_LABELLED), count = 0;
    int32_t *order = NS_NEW(int32_t, train->images.count);
    ns_permutation(order, train->images.count, 0);
    for (int t = 0; t < NS_COUNT(tables); t++) {
        for (int64_t at = 0; at < train->images.count && count < MAX_LABELLED; at++) {
            if (ns_is_labelled(tables[t], classifier->knowledge->vocabulary.concepts, order[at]))
                images[count++] = order[at];
        }
    }
    ns_readings readings = ns_read_images(classifier, context, train, images, count);
    free(order);
    free(images);
    return readings;
}

bool *ns_first_showings(const ns_readings *readings)
{
    bool *first = NS_NEW(bool, readings->rows);
    ns_interner shown = {0};
    for (int row = 0; row < readings->rows; row++) {
        int32_t known = shown.count;
        first[row] = readings->image_of[row] != NS_PADDING &&
                     ns_intern(&shown, &(int64_t){readings->image_of[row]}, 1) == known;
    }
    ns_interner_free(&shown);
    return first;
}

void ns_readings_free(ns_readings *readings)
{
    free(readings->image_of);
    free(readings->log_q);
    free(readings->values);
    free(readings->labels);
    free(readings->explained);
    *readings = (ns_readings){0};
}

double ns_confidence(const ns_readings *readings, const ns_vocabulary *vocabulary, int64_t row,
                     int concept)
{
    return exp((double)readings->log_q[row * ns_first_value(vocabulary, vocabulary->concepts) +
                                       ns_first_value(vocabulary, concept) +
                                       readings->values[row * vocabulary->concepts + concept]]);
}
