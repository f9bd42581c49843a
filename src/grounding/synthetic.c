#include "grounding/synthetic.h"

#include "core/memory.h"

#define PROXY_SPREAD 3

ns_status ns_synthetic_preset(ns_config *config, ns_error *err)
{
    NS_TRY(ns_config_set(config, "data.dir=.", err));
    NS_TRY(ns_config_set(config, "knowledge.concepts.digit=5", err));
    return ns_config_set(config, "knowledge.label=digit[0] + digit[1]", err);
}

void ns_random_distributions(ns_random *random, float spread, float *rows, int64_t count, int size,
                             int stride)
{
    for (int64_t at = 0; at < count; at++) {
        float *row = rows + at * stride, total = 0;
        for (int i = 0; i < size; i++)
            total += row[i] = expf(spread * ns_random_normal(random));
        for (int i = 0; i < size; i++)
            row[i] /= total;
    }
}

static void draw_split(ns_synthetic *made, ns_synthetic_size size, ns_random *random)
{
    const ns_knowledge *knowledge = &made->task.knowledge;
    int objects = knowledge->vocabulary.objects, label_size = knowledge->diagram.label_size;
    int64_t count = size.examples * objects;
    int64_t bytes = count * size.height * size.width * size.channels;
    ns_split *split = &made->task.dataset.splits[NS_TRAIN];
    split->examples = size.examples;
    split->pictures = (ns_pictures){count, size.height, size.width, size.channels,
                                    .pixels = NS_NEW(uint8_t, bytes)};
    for (int64_t at = 0; at < bytes; at++)
        split->pictures.pixels[at] = (uint8_t)ns_random_below(random, 256);

    made->assignments = NS_NEW(int32_t, count);
    split->labels = ns_alloc(size.examples * label_size, sizeof(int32_t));
    for (int64_t example = 0; example < size.examples; example++) {
        int32_t *assignment = made->assignments + example * objects;
        do {
            for (int object = 0; object < objects; object++)
                assignment[object] = ns_random_below(random, ns_symbols(knowledge));
        } while (!ns_knowledge_label(knowledge, assignment, split->labels + example * label_size));
    }
    split->picture_of = NS_NEW(int32_t, count);
    ns_permutation(split->picture_of, count, random->key);
}

static ns_proxy draw_proxy(int64_t pictures, int clusters, ns_random *random)
{
    ns_proxy proxy = {clusters, pictures, ns_alloc(pictures * clusters, sizeof(float)),
                      .weights = NS_NEW(float, clusters)};
    ns_random_distributions(random, PROXY_SPREAD, proxy.responsibilities, pictures, clusters,
                            clusters);
    ns_random_distributions(random, PROXY_SPREAD, proxy.weights, 1, clusters, clusters);
    return proxy;
}

ns_status ns_synthetic_make(ns_synthetic *made, const ns_config *config, ns_synthetic_size size,
                            ns_backend *backend, ns_random *random, ns_error *err)
{
    *made = (ns_synthetic){0};
    ns_task *task = &made->task;
    NS_TRY(ns_knowledge_from_config(&task->knowledge, config, err));
    if (task->knowledge.vocabulary.concepts != 1)
        return ns_config_fail(config, "knowledge.concepts", err,
                              "the synthetic task takes one concept");
    draw_split(made, size, random);
    const ns_pictures *pictures = &task->dataset.splits[NS_TRAIN].pictures;
    int symbols = ns_symbols(&task->knowledge);
    NS_TRY(ns_task_declare_classifier(task, config, err));
    NS_TRY(ns_proxy_check(config, pictures, symbols, err));
    ns_params_build(&task->classifier.params, backend, random->key);
    made->proxy = draw_proxy(pictures->count, symbols, random);
    return NS_OK;
}

void ns_synthetic_free(ns_synthetic *made)
{
    free(made->assignments);
    ns_proxy_free(&made->proxy);
    ns_task_free(&made->task);
}

ns_lesson ns_synthetic_lesson(ns_synthetic *made, const ns_config *config)
{
    return (ns_lesson){.config = config,
                       .knowledge = &made->task.knowledge,
                       .train = &made->task.dataset.splits[NS_TRAIN],
                       .classifier = &made->task.classifier,
                       .proxy = &made->proxy};
}
