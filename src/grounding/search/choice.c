#include "grounding/search/choice.h"

#include <stdlib.h>
#include <string.h>

#include "core/log.h"
#include "core/memory.h"
#include "grounding/search/baselines.h"
#include "grounding/search/linear_probe.h"
#include "grounding/search/search.h"

#define OWNER "search"
#define PLAIN_OWNER "plain-candidate"

/* Reliabilities: below the first the search is in doubt, and from the second it is trusted. */
#define DOUBTFUL 0.75
#define RELIABLE 0.9
/* Rounds in a row without a better candidate that end the search. */
#define IDLE_ROUNDS 3
/* A rival agrees with the chosen grounding on fewer of the images, however it is renamed. */
#define RIVAL_AGREEMENT 0.9
#define IMAGES_AT_ONCE 4096

const char *const ns_choice_names[NS_CHOICES] = {"mixture", "plain", "clusters"};

double ns_choice_trust(const ns_choice *choice)
{
    return fmin(1, fmax(0, (choice->figures.reliability - DOUBTFUL) / (RELIABLE - DOUBTFUL)));
}

bool ns_choice_is_idle(const ns_choice *choice)
{
    return choice->counts.kind == NS_CHOSE_PLAIN && ns_choice_trust(choice) == 0;
}

typedef struct {
    const ns_grounding_task *task;
    ns_run *run;
    const ns_search_settings *settings;
    ns_search_sample sample;
    ns_search search;
    ns_candidate plain, clusters; /* zeroed unless they were tried */
    float *probs;                 /* [training images][values] of the clusters, then the chosen */
} chooser;

static void run_rounds(chooser *c)
{
    for (int round = 0, idle = 0; round < c->settings->rounds && idle < IDLE_ROUNDS; round++) {
        ns_log_progress("search   round %d  information %.3f", round + 1,
                        c->search.pool->information);
        idle = ns_search_round(&c->search) ? 0 : idle + 1;
    }
}

/* The task's classifier has train.init's weights by now. */
static void start_from_init(chooser *c)
{
    int16_t *reading = NS_NEW(int16_t, (int64_t)c->sample.rows * c->sample.concepts);
    ns_read_by_classifier(&c->sample, c->task, &c->task->classifier, reading);
    ns_search_from(&c->search, reading);
    free(reading);
}

static ns_status try_clusters(chooser *c, ns_error *err)
{
    const ns_search_sample *s = &c->sample;
    int16_t *reading = NS_NEW(int16_t, (int64_t)s->rows * s->concepts);
    bool found;
    ns_status status = ns_read_by_clusters(s, c->task, c->run, reading, c->probs, &found, err);
    if (status == NS_OK && found) {
        c->clusters = ns_judge_reading(s, reading);
        ns_search_from(&c->search, reading);
        /* Without probes it is taken to fit the concept labels as the best mixture does. */
        const ns_candidate *best = c->search.pool;
        c->clusters.score += best->score + best->unused - best->information;
    }
    free(reading);
    return status;
}

/* The plain loss's reading stays in the checkpoint while the paper's proxy trains. The model of
 * train.init takes its place. */
static ns_status try_baselines(chooser *c, ns_error *err)
{
    const ns_search_sample *s = &c->sample;
    ns_checkpoint *checkpoint = c->run->checkpoint;
    int64_t words = ns_ceil_div((int64_t)s->rows * s->concepts, 2);
    int16_t *reading = ns_alloc(words, sizeof(int32_t));
    ns_status status = NS_OK;
    if (c->task->init)
        ns_read_by_classifier(s, c->task, &c->task->classifier, reading);
    else if (!ns_checkpoint_holds(checkpoint, PLAIN_OWNER, "reading"))
        status = ns_read_by_plain_loss(s, c->task, c->run, reading, err);
    ns_checkpoint_track(checkpoint, PLAIN_OWNER, "reading", NS_ON_HOST, NS_I32, words, reading);
    if (status == NS_OK)
        status = ns_checkpoint_check(checkpoint, err);
    if (status == NS_OK)
        status = try_clusters(c, err);
    if (status == NS_OK) {
        c->plain = ns_probe_reading(s, reading);
        ns_search_from(&c->search, reading);
    }
    ns_checkpoint_forget(checkpoint, PLAIN_OWNER);
    free(reading);
    return status;
}

/* The plain loss's solution stands unless another clearly leads it, and not for using more values
 * alone. */
static bool beats_plain(const chooser *c, const ns_candidate *other)
{
    ns_candidate plain = c->plain;
    plain.score += plain.unused - other->unused;
    return ns_candidate_lead(&c->sample, other, &plain) >= NS_CLEAR_LEAD;
}

static const ns_candidate *pick(const chooser *c, ns_choice *choice)
{
    const ns_candidate *of_kind[NS_CHOICES] = {ns_search_best(&c->search), &c->plain, &c->clusters};
    ns_choice_kind kind = NS_CHOSE_MIXTURE;
    if (c->clusters.reading && c->clusters.information > of_kind[kind]->information)
        kind = NS_CHOSE_CLUSTERS;
    if (c->plain.reading && !beats_plain(c, of_kind[kind]))
        kind = NS_CHOSE_PLAIN;
    for (int i = 0; i < NS_CHOICES; i++)
        choice->figures.information[i] = of_kind[i]->reading ? of_kind[i]->information : NAN;
    choice->counts.kind = kind;
    choice->counts.examples = c->sample.examples;
    choice->counts.mixtures = c->search.fitted;
    choice->figures.reliability = ns_reading_reliability(&c->sample, of_kind[kind]->reading);
    return of_kind[kind];
}

/* An image of the sample gets the probe that did not see it, and any other the mean of both. */
static void apply_probes(const chooser *c, const ns_candidate *chosen)
{
    const ns_search_sample *s = &c->sample;
    int64_t images = c->task->dataset.splits[NS_TRAIN].images.count;
    int64_t size = (int64_t)s->inputs * s->values;
    uint8_t *seen_by = NS_NEW(uint8_t, images); /* a bit for each fold */
    for (int i = 0; i < s->examples; i++) {
        for (int row = s->first_row[i]; row < s->first_row[i + 1]; row++)
            seen_by[s->image_of[row]] |= 1U << ns_fold_of(s, i);
    }
    float *both = NS_NEW(float, size), *x = NS_NEW(float, (int64_t)IMAGES_AT_ONCE * s->inputs);
    for (int64_t at = 0; at < size; at++)
        both[at] = (chosen->probes[at] + chosen->probes[size + at]) / 2;
    const float *probe_for[] = {both, chosen->probes + size, chosen->probes, both};
    ns_share share = ns_comm_share(s->context->host, images);
    for (int64_t done = 0; done < share.count; done += IMAGES_AT_ONCE) {
        int32_t batch[IMAGES_AT_ONCE];
        int64_t count = NS_MIN(IMAGES_AT_ONCE, share.count - done);
        for (int i = 0; i < count; i++)
            batch[i] = (int32_t)(share.begin + done + i);
        ns_search_features_of(&s->features, batch, count, x);
        for (int64_t i = 0; i < count; i++)
            ns_probe_probs(s, probe_for[seen_by[batch[i]]], x + i * s->inputs,
                           c->probs + (int64_t)batch[i] * s->values);
    }
    ns_comm_gather_shares(s->context->host, c->probs, images, (size_t)s->values * sizeof(float));
    free(x);
    free(both);
    free(seen_by);
}

static void count_rivals(const chooser *c, const ns_candidate *chosen, ns_choice *choice)
{
    for (const ns_candidate *other = c->search.pool; other < c->search.pool + c->search.count;
         other++)
        choice->counts.rivals += ns_candidate_lead(&c->sample, chosen, other) < NS_CLEAR_LEAD &&
                                 ns_reading_agreement(&c->sample, chosen->reading, other->reading,
                                                      true) < RIVAL_AGREEMENT;
}

/* The sketch is along the first two principal components. */
static void fill_proxies(const chooser *c, ns_proxy *proxies)
{
    const ns_search_sample *s = &c->sample;
    int64_t images = proxies->images, shown = ns_sketched(images);
    int32_t sketched[NS_SKETCH_POINTS];
    for (int64_t i = 0; i < shown; i++)
        sketched[i] = (int32_t)(i * images / shown);
    float *x = NS_NEW(float, shown * s->inputs);
    ns_search_features_of(&s->features, sketched, shown, x);
    for (int concept = 0; concept < s->concepts; concept ++) {
        ns_proxy *proxy = &proxies[concept];
        for (int v = 0; v < proxy->clusters; v++) {
            double sum = 0;
            for (int64_t image = 0; image < images; image++)
                sum += proxy->responsibilities[image * proxy->clusters + v] =
                    c->probs[image * s->values + ns_value_first(s, concept) + v];
            proxy->weights[v] = (float)(sum / (double)images);
        }
        for (int64_t at = 0; at < 2 * shown; at++)
            proxy->sketch[at] = at % 2 < s->features.dims ? x[at / 2 * s->inputs + at % 2] : 0;
    }
    free(x);
}

static ns_status choose(chooser *c, ns_choice *choice, ns_proxy *proxies, ns_error *err)
{
    ns_search_start(&c->search);
    if (c->task->init)
        start_from_init(c);
    run_rounds(c);
    bool in_doubt =
        ns_reading_reliability(&c->sample, ns_search_best(&c->search)->reading) < DOUBTFUL;
    if (c->settings->baselines == NS_BASELINES_ALWAYS ||
        (c->settings->baselines == NS_BASELINES_IN_DOUBT && in_doubt)) {
        ns_log(
            "search: trying the plain semantic loss and the paper's clusters beside its mixtures");
        NS_TRY(try_baselines(c, err));
    }
    const ns_candidate *chosen = pick(c, choice);
    if (chosen->probes)
        apply_probes(c, chosen);
    count_rivals(c, chosen, choice);
    fill_proxies(c, proxies);
    return NS_OK;
}

static ns_status search(ns_choice *choice, ns_proxy *proxies, const ns_grounding_task *task,
                        ns_run *run, ns_error *err)
{
    const ns_split *train = &task->dataset.splits[NS_TRAIN];
    chooser c = {task, run, .settings = &task->settings.search};
    c.sample = ns_search_sample_new(run->context, &task->knowledge, train, c.settings->sample);
    c.search = (ns_search){&c.sample, .key = c.settings->sample.key};
    c.probs = NS_NEW(float, train->images.count *c.sample.values);
    ns_status status = choose(&c, choice, proxies, err);
    free(c.probs);
    ns_candidate_free(&c.plain);
    ns_candidate_free(&c.clusters);
    ns_search_free(&c.search);
    ns_search_sample_free(&c.sample);
    return status;
}

static ns_fitted_proxies blank_proxies(const ns_grounding_task *task)
{
    const ns_vocabulary *vocabulary = &task->knowledge.vocabulary;
    const ns_image_set *images = &task->dataset.splits[NS_TRAIN].images;
    ns_fitted_proxies fitted = {vocabulary->concepts,
                                .proxies = NS_NEW(ns_proxy, vocabulary->concepts)};
    uint64_t origin = ns_image_set_hash(0, images);
    for (int c = 0; c < fitted.count; c++)
        fitted.proxies[c] = ns_proxy_new(vocabulary->sizes[c], images->count, origin);
    fitted.bindings = (ns_bindings){1, ns_duplicate(fitted.proxies, fitted.count, sizeof(ns_proxy)),
                                    .named = true};
    return fitted;
}

static ns_status track(ns_choice *choice, ns_fitted_proxies *fitted, ns_checkpoint *checkpoint,
                       ns_error *err)
{
    ns_checkpoint_track(checkpoint, OWNER, "counts", NS_ON_HOST, NS_I64,
                        sizeof choice->counts / sizeof(int64_t), &choice->counts);
    ns_checkpoint_track(checkpoint, OWNER, "figures", NS_ON_HOST, NS_F64,
                        sizeof choice->figures / sizeof(double), &choice->figures);
    for (int c = 0; c < fitted->count; c++) {
        char *owner = ns_format(OWNER ".proxy%d", c);
        ns_proxy_track(&fitted->proxies[c], checkpoint, owner);
        free(owner);
    }
    return ns_checkpoint_check(checkpoint, err);
}

ns_status ns_choose_grounding(ns_choice *choice, ns_fitted_proxies *fitted,
                              const ns_grounding_task *task, ns_run *run, ns_error *err)
{
    double started = ns_now();
    *choice = (ns_choice){0};
    *fitted = blank_proxies(task);
    if (!ns_checkpoint_holds(run->checkpoint, OWNER, "counts"))
        NS_TRY(search(choice, fitted->proxies, task, run, err));
    choice->seconds = ns_now() - started;
    return track(choice, fitted, run->checkpoint, err);
}

ns_status ns_restore_choice(ns_choice *choice, ns_fitted_proxies *fitted,
                            const ns_grounding_task *task, ns_checkpoint *checkpoint, ns_error *err)
{
    *choice = (ns_choice){0};
    *fitted = blank_proxies(task);
    uint64_t origin = fitted->proxies->origin;
    if (!ns_checkpoint_holds(checkpoint, OWNER, "counts"))
        return ns_fail(err, NS_BAD_INPUT, "its checkpoint has no clusters");
    if (track(choice, fitted, checkpoint, err) != NS_OK || fitted->proxies->origin != origin)
        return ns_fail(err, NS_BAD_INPUT, "its clusters were fitted to other pictures or concepts");
    return NS_OK;
}
