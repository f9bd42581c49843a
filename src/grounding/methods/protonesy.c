/* ProtoNeSy (Andolfi and Giunchiglia, NeurIPS 2025). A value's prototype is the mean embedding of
 * augmented copies of its labelled images. Each epoch begins with episodes on those alone, and then
 * minimises −ln P(label) + λ (1 − the normalised entropy of each slot's mean q). */
#include "core/memory.h"
#include "grounding/methods/embedder.h"
#include "grounding/methods/support.h"
#include "grounding/trainer.h"

#define NORMAL_QUANTILE_99 2.3263
#define MAX_SUPPORT 1e5

typedef struct {
    int channels;
    ns_pool_settings copies;
    int support;               /* copies for each value in a step's prototype */
    int episodes, ways, shots; /* in an epoch; values in an episode; images for each */
    double entropy_weight;
} protonesy_settings;

static const ns_key keys[] = {
    {"method.protonesy.channels", NS_KEY_INT, "64", .low = 1, .high = 4096,
     .meaning = "The channels of every convolutional block."},
    {"method.protonesy.pool", NS_KEY_INT, "223", .low = 2, .high = 1e4, .former = "200",
     .meaning = "Augmented copies of the labelled pictures, for each value. The model keeps the "
                "prototypes of all."},
    {"method.protonesy.one_change", NS_KEY_BOOL, "true", .former = "false",
     .meaning =
         "Each copy has one augmentation. If false, each is turned, shifted and scaled at once."},
    {"method.protonesy.deskew", NS_KEY_BOOL, .default_value = "false",
     .meaning = "First shears a labelled picture upright, by μ₁₁/μ₀₂ of its moments. For "
                "handwriting, light on dark."},
    {"method.protonesy.support", NS_KEY_INT, "75", .low = 1, .high = 1e4,
     .meaning =
         "The support set: copies drawn for each value in a step. They are most of its cost."},
    {"method.protonesy.episodes", NS_KEY_INT, "100", .high = 1e6,
     .meaning =
         "Few-shot episodes, which are steps on the copies alone, at the start of each epoch."},
    {"method.protonesy.ways", NS_KEY_INT, "5", .low = 2, .high = 1e4,
     .meaning = "Values in an episode."},
    {"method.protonesy.shots", NS_KEY_INT, "5", .low = 1, .high = 1e4,
     .meaning = "Copies for each value's prototype in an episode, and as many to classify."},
    {"method.protonesy.entropy_weight", NS_KEY_REAL, "0.001", .high = 1e6,
     .meaning = "The weight of 1 − the normalised entropy of a slot's mean belief."},
    {0},
};

static void read_settings(void *settings, const ns_config *config)
{
    *(protonesy_settings *)settings = (protonesy_settings){
        .channels = (int)ns_config_int(config, "method.protonesy.channels"),
        .copies = {.pool = (int)ns_config_int(config, "method.protonesy.pool"),
                   .one_change = ns_config_bool(config, "method.protonesy.one_change"),
                   .deskew = ns_config_bool(config, "method.protonesy.deskew")},
        .support = (int)ns_config_int(config, "method.protonesy.support"),
        .episodes = (int)ns_config_int(config, "method.protonesy.episodes"),
        .ways = (int)ns_config_int(config, "method.protonesy.ways"),
        .shots = (int)ns_config_int(config, "method.protonesy.shots"),
        .entropy_weight = ns_config_real(config, "method.protonesy.entropy_weight")};
}

static ns_status declare(ns_classifier *classifier, ns_error *err)
{
    const protonesy_settings *own = classifier->settings->method_settings;
    return ns_embedder_declare(classifier, own->channels, err);
}

static ns_status check(const ns_trainer_args *args, ns_error *err)
{
    const ns_grounding_settings *settings = args->classifier->settings;
    const ns_config *config = settings->config;
    const protonesy_settings *own = settings->method_settings;
    int drawn = NS_MAX(own->support, 2 * own->shots);
    if (!args->train->given)
        return ns_config_fail(config, "method.name", err,
                              "protonesy needs labelled pictures: set data.concept_labels");
    if (settings->training.loop.micro_batch > 0)
        return ns_config_fail(config, "train.micro_batch", err,
                              "protonesy normalises over the whole batch, so it must be 0");
    if (own->copies.pool < drawn)
        return ns_config_fail(config, "method.protonesy.pool", err,
                              "a step draws %d pictures from it", drawn);
    if ((double)drawn * ns_classifier_values(args->classifier) > MAX_SUPPORT)
        return ns_config_fail(config, "method.protonesy.support", err,
                              "a step would embed more than %g pictures", MAX_SUPPORT);
    return NS_OK;
}

typedef struct {
    ns_support *supports; /* [concepts] */
} protonesy_state;

static const protonesy_settings *settings_of(const ns_trainer *trainer)
{
    return trainer->settings->method_settings;
}

static const ns_support *support_of(const ns_trainer *trainer, int concept)
{
    return &((const protonesy_state *)trainer->state)->supports[concept];
}

static void *host_zeros(ns_tape *tape, size_t bytes)
{
    return memset(ns_arena_take(&tape->host_memory, bytes), 0, bytes);
}

static ns_tensor *constant(ns_tape *tape, const float *host, int64_t rows, int64_t columns)
{
    ns_tensor *x = ns_tape_tensor(tape, (ns_shape){2, {rows, columns}}, false);
    tape->backend->upload(tape->backend, x->data, host, (size_t)(rows * columns) * sizeof *host);
    return x;
}

/* The list begins with `groups` runs of `run` members. Row targets[g] gets the mean of run g. */
static ns_tensor *average(ns_tape *tape, ns_peers peers, ns_tensor *embedded, ns_share share,
                          int groups, int run, const int32_t *targets, int rows)
{
    int64_t columns = ns_rows(embedded);
    float *shares = host_zeros(tape, (size_t)(rows * columns) * sizeof *shares);
    for (int64_t i = 0; i < share.count && (share.begin + i) / run < groups; i++)
        shares[targets[(share.begin + i) / run] * columns + i] = 1.0f / (float)run;
    return ns_sum_over_ranks(
        tape, peers, ns_matmul(tape, constant(tape, shares, rows, columns), embedded, false));
}

static ns_tensor *add_free(ns_tape *tape, ns_tensor *prototypes, const ns_support *support,
                           ns_tensor *free_ones)
{
    int64_t values = ns_rows(free_ones);
    if (support->known == values)
        return prototypes;
    float *unknown = host_zeros(tape, (size_t)(values * values) * sizeof *unknown);
    for (int64_t v = 0; v < values; v++)
        unknown[v * (values + 1)] = 1;
    for (int k = 0; k < support->known; k++)
        unknown[support->values[k] * (values + 1)] = 0;
    return ns_add(tape, prototypes,
                  ns_matmul(tape, constant(tape, unknown, values, values), free_ones, false));
}

static ns_support_part draw_support(const ns_trainer *trainer, int concept, ns_tape *tape,
                                    uint64_t key)
{
    const ns_support *support = support_of(trainer, concept);
    int run = settings_of(trainer)->support;
    int32_t *members = host_zeros(tape, (size_t)support->known * run * sizeof *members);
    for (int k = 0; k < support->known; k++)
        ns_support_draw(support, k, run, key, tape, members + (int64_t)k * run);
    return ns_support_load(support, tape, trainer->run->context->host, members,
                           support->known * run);
}

static uint64_t draw_key(const ns_batch *batch, int concept)
{
    return ns_subkey(ns_subkey(batch->plan->state.key, NS_FOR_SUPPORT), (uint64_t) concept);
}

/* The batch and the support are normalised together. */
static ns_tensor *concept_logits(const ns_trainer *trainer, int concept, ns_tape *tape,
                                 const ns_batch *batch)
{
    const ns_classifier *classifier = trainer->args.classifier;
    const ns_support *support = support_of(trainer, concept);
    const ns_classifier_output *output = &trainer->output;
    ns_tensor *free_ones = ns_free_prototypes(classifier, concept);
    ns_peers peers = {trainer->run->context->device, batch->exchanged};
    if (support->known == 0)
        return ns_prototype_logits(
            tape, ns_embed(classifier, concept, tape, peers, output->pixels, output->owners),
            free_ones);
    ns_support_part part = draw_support(trainer, concept, tape, draw_key(batch, concept));
    int seen = (int)ns_rows(output->pixels), more = (int)ns_rows(part.loaded.pixels);
    int32_t *owners = NS_TAPE_TAKE(tape, int32_t, seen + more);
    tape->backend->copy(tape->backend, owners, output->owners, (size_t)seen * sizeof *owners);
    tape->backend->copy(tape->backend, owners + seen, part.loaded.owners,
                        (size_t)more * sizeof *owners);
    ns_tensor *all = ns_embed(classifier, concept, tape, peers,
                              ns_join_rows(tape, output->pixels, part.loaded.pixels), owners);
    ns_tensor *means =
        average(tape, peers, ns_slice_rows(tape, all, seen, more), part.share, support->known,
                settings_of(trainer)->support, support->values, (int)ns_rows(free_ones));
    return ns_prototype_logits(tape, ns_slice_rows(tape, all, 0, seen),
                               add_free(tape, means, support, free_ones));
}

static void training_forward(ns_trainer *trainer, ns_tape *tape, const ns_batch *batch)
{
    int concepts = trainer->vocabulary->concepts;
    ns_tensor **logits = host_zeros(tape, (size_t)concepts * sizeof(ns_tensor *));
    for (int c = 0; c < concepts; c++)
        logits[c] = concept_logits(trainer, c, tape, batch);
    trainer->output.logits = ns_join_columns(tape, logits, concepts);
}

/* Some values; for each, a prototype from `shots` images, and as many others to classify. */
static void add_episode(const ns_trainer *trainer, int concept, ns_tape *tape,
                        const ns_batch *batch)
{
    const protonesy_settings *own = settings_of(trainer);
    const ns_support *support = support_of(trainer, concept);
    int ways = NS_MIN(own->ways, support->known), shots = own->shots;
    int half = ways * shots;
    size_t run_bytes = (size_t)shots * sizeof(int32_t);
    int32_t *order = host_zeros(tape, (size_t)support->known * sizeof *order);
    int32_t *members = host_zeros(tape, 2 * ways * run_bytes),
            *drawn = host_zeros(tape, 2 * run_bytes);
    int32_t *marks = host_zeros(tape, (size_t)ways * ways * sizeof *marks);
    ns_permutation(order, support->known, draw_key(batch, concept));
    for (int64_t way = 0; way < ways; way++) {
        ns_support_draw(support, order[way], 2 * shots, draw_key(batch, concept), tape, drawn);
        memcpy(members + way * shots, drawn, run_bytes);
        memcpy(members + half + way * shots, drawn + shots, run_bytes);
        order[way] = (int32_t)way;
        marks[way * (ways + 1)] = 1;
    }
    ns_support_part part =
        ns_support_load(support, tape, trainer->run->context->host, members, 2 * half);
    ns_peers peers = {trainer->run->context->device, batch->exchanged};
    ns_tensor *embedded = ns_embed(trainer->args.classifier, concept, tape, peers,
                                   part.loaded.pixels, part.loaded.owners);
    ns_tensor *means = average(tape, peers, embedded, part.share, ways, shots, order, ways);
    size_t answer_bytes = (size_t)ns_rows(embedded) * sizeof(int32_t);
    int32_t *answers = host_zeros(tape, answer_bytes);
    for (int64_t row = 0, at = part.share.begin; row < ns_rows(embedded); row++, at++)
        answers[row] =
            row < part.share.count && at >= half ? (int32_t)(at - half) / shots : NS_PADDING;
    ns_marked_loss(tape, ns_log_softmax(tape, ns_prototype_logits(tape, embedded, means)),
                   ns_device_copy(&tape->device_memory, answers, answer_bytes),
                   ns_device_copy(&tape->device_memory, marks, (size_t)ways * ways * sizeof *marks),
                   1.0f / (float)half);
}

static void episode_loss(ns_trainer *trainer, ns_tape *tape, const ns_batch *batch)
{
    for (int c = 0; c < trainer->vocabulary->concepts; c++) {
        if (support_of(trainer, c)->known > 1)
            add_episode(trainer, c, tape, batch);
    }
}

static ns_tape tape_outside_steps(const ns_trainer *trainer, ns_arena *memory)
{
    return ns_tape_new(trainer->run->context->backend,
                       ns_device_filled(memory, 0, sizeof(ns_step_state)), NULL);
}

/* From each value's whole pool, with the running statistics. */
static void keep_prototypes(const ns_trainer *trainer, int concept, ns_tape *tape)
{
    const ns_classifier *classifier = trainer->args.classifier;
    const ns_context *context = trainer->run->context;
    const ns_support *support = support_of(trainer, concept);
    ns_backend *backend = tape->backend;
    ns_tensor *kept = ns_kept_prototypes(classifier, concept);
    int64_t dims = ns_columns(kept);
    int pool = support->settings.pool;
    backend->copy(backend, kept->data, ns_free_prototypes(classifier, concept)->data,
                  (size_t)ns_shape_count(kept->shape) * sizeof(float));
    for (int k = 0; k < support->known; k++) {
        ns_tape_restart(tape, NS_TAPE_INFER);
        int32_t *members = host_zeros(tape, (size_t)pool * sizeof *members);
        ns_support_draw(support, k, pool, 0, tape, members);
        ns_support_part part = ns_support_load(support, tape, context->host, members, pool);
        ns_peers peers = {.comm = context->device};
        ns_tensor *embedded = ns_embed(classifier, concept, tape, peers, part.loaded.pixels, NULL);
        ns_tensor *mean = average(tape, peers, embedded, part.share, 1, pool, &(int32_t){0}, 1);
        backend->copy(backend, kept->data + support->values[k] * dims, mean->data,
                      (size_t)dims * sizeof(float));
    }
}

static void finalize(ns_trainer *trainer)
{
    ns_arena memory = ns_device_arena(trainer->run->context->backend);
    ns_tape tape = tape_outside_steps(trainer, &memory);
    for (int c = 0; c < trainer->vocabulary->concepts; c++)
        keep_prototypes(trainer, c, &tape);
    ns_tape_free(&tape);
    ns_arena_free(&memory);
}

/* Around the centre of the known prototypes, with a variance that puts 99% of the draws no further
 * out than those are. The quantile of χ² is Wilson and Hilferty's. */
static void draw_free_prototypes(float *prototypes, int values, int64_t dims,
                                 const ns_support *support)
{
    double *centre = NS_NEW(double, dims), furthest = 0;
    for (int64_t at = 0; at < support->known * dims; at++)
        centre[at % dims] +=
            prototypes[support->values[at / dims] * dims + at % dims] / (double)support->known;
    for (int k = 0; k < support->known; k++) {
        double distance = 0;
        for (int64_t dim = 0; dim < dims; dim++)
            distance += pow(prototypes[support->values[k] * dims + dim] - centre[dim], 2);
        furthest = fmax(furthest, distance);
    }
    double spread = 2 / (9 * (double)dims);
    double quantile = (double)dims * pow(1 - spread + NORMAL_QUANTILE_99 * sqrt(spread), 3);
    double deviation = support->known > 1 ? sqrt(furthest / quantile) : 1;
    ns_random random = {ns_subkey(support->key, UINT32_MAX), 0};
    for (int64_t at = 0; at < values * dims; at++)
        prototypes[at] = (float)(centre[at % dims] + deviation * ns_random_normal(&random));
    free(centre);
}

static void place_free_prototypes(const ns_trainer *trainer, int concept, ns_tape *tape)
{
    const ns_classifier *classifier = trainer->args.classifier;
    const ns_support *support = support_of(trainer, concept);
    ns_tensor *free_ones = ns_free_prototypes(classifier, concept);
    int values = (int)ns_rows(free_ones);
    if (support->known == values)
        return;
    size_t bytes = (size_t)ns_shape_count(free_ones->shape) * sizeof(float);
    ns_tape_restart(tape, NS_TAPE_NO_GRAD);
    float *host = host_zeros(tape, bytes);
    if (support->known > 0) {
        ns_peers peers = {.comm = trainer->run->context->device};
        ns_support_part part = draw_support(trainer, concept, tape, 0);
        ns_tensor *embedded =
            ns_embed(classifier, concept, tape, peers, part.loaded.pixels, part.loaded.owners);
        ns_tensor *means = average(tape, peers, embedded, part.share, support->known,
                                   settings_of(trainer)->support, support->values, values);
        tape->backend->download(tape->backend, host, means->data, bytes);
    }
    draw_free_prototypes(host, values, ns_columns(free_ones), support);
    tape->backend->upload(tape->backend, free_ones->data, host, bytes);
}

/* A checkpoint, if there is one, then replaces the free prototypes. */
static void begin(ns_trainer *trainer)
{
    const ns_trainer_args *args = &trainer->args;
    const ns_vocabulary *vocabulary = trainer->vocabulary;
    protonesy_state *state = trainer->state;
    ns_support *supports = state->supports =
        ns_arena_take(&trainer->host_memory, (size_t)vocabulary->concepts * sizeof *supports);
    ns_arena memory = ns_device_arena(trainer->run->context->backend);
    ns_tape tape = tape_outside_steps(trainer, &memory);
    for (int c = 0; c < vocabulary->concepts; c++) {
        supports[c] =
            ns_support_new(args->train, vocabulary, c, &trainer->feed, settings_of(trainer)->copies,
                           ns_subkey(ns_subkey(trainer->job.key, NS_FOR_SUPPORT), (uint64_t)c),
                           &trainer->host_memory);
        place_free_prototypes(trainer, c, &tape);
    }
    ns_tape_free(&tape);
    ns_arena_free(&memory);
}

/* An episode needs two values with a labelled image. */
static int count_episodes(const ns_trainer *trainer)
{
    for (int c = 0; c < trainer->vocabulary->concepts; c++) {
        if (support_of(trainer, c)->known > 1)
            return settings_of(trainer)->episodes;
    }
    return 0;
}

static void loss(ns_trainer *trainer, ns_tape *tape, const ns_batch *batch,
                 const ns_concept_log_probs *log_probs)
{
    ns_semantic_loss(tape, log_probs);
    ns_batch_mean_loss(&trainer->mean, tape, batch, log_probs);
}

static void add_phases(ns_trainer *trainer)
{
    const ns_diagram *diagram = &trainer->logic.diagram;
    double weight = settings_of(trainer)->entropy_weight;
    ns_trainer_add_mean(trainer, diagram->width, NULL, (float)(weight / diagram->slots));
    ns_trainer_add_phase(trainer, "protonesy", ns_job_steps(&trainer->job), NULL, loss);
}

const ns_method ns_protonesy_method = {
    .name = "protonesy",
    .keys = keys,
    .settings_size = sizeof(protonesy_settings),
    .state_size = sizeof(protonesy_state),
    .own_concept_loss = true,
    .read_settings = read_settings,
    .declare = declare,
    .check = check,
    .begin = begin,
    .lead_steps = count_episodes,
    .add_phases = add_phases,
    .lead_loss = episode_loss,
    .training_forward = training_forward,
    .forward = ns_embedder_forward,
    .finalize = finalize,
};
