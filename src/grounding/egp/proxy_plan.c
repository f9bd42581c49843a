#include "grounding/egp/proxy_plan.h"

#include <sys/stat.h>

#include "core/memory.h"
#include "grounding/egp/imported.h"

#define ENCODER "egp.proxy.encoder"
#define BIND "egp.proxy.bind"
#define MAX_UNBOUND 5 /* 120 bindings */

static ns_status bind_one(ns_proxy_plan *plan, const ns_vocabulary *vocabulary, const char *name,
                          const char *encoder, ns_error *err)
{
    ns_suggestion suggestion = {.word = name};
    int concept = 0, id = 0;
    for (; concept < plan->concepts && strcmp(vocabulary->names[concept], name) != 0; concept ++)
        ns_suggest(&suggestion, vocabulary->names[concept]);
    if (concept == plan->concepts)
        return ns_fail(err, NS_BAD_INPUT, "%.80s is no concept; did you mean %.80s?", name,
                       suggestion.nearest);
    while (id < NS_ENCODER_SPLIT && strcmp(ns_encoders[id].name, encoder) != 0)
        id++;
    if (id == NS_ENCODER_SPLIT)
        return ns_fail(
            err, NS_BAD_INPUT,
            "%.80s is \"%.80s\"; expected n2d, autoencoder, simclr, colour, shape or resnet", name,
            encoder);
    for (int other = 0; other < plan->concepts; other++) {
        if (plan->sources[other].bound && plan->sources[other].encoder == (ns_encoder_id)id)
            return ns_fail(err, NS_BAD_INPUT,
                           "%.80s and %.80s both have %s, which finds only one set of clusters",
                           vocabulary->names[other], name, encoder);
    }
    plan->sources[concept].encoder = (ns_encoder_id)id;
    plan->sources[concept].bound = true;
    return NS_OK;
}

static ns_status read_bind(ns_proxy_plan *plan, const ns_proxy_settings *settings,
                           const ns_vocabulary *vocabulary, ns_error *err)
{
    const ns_int_table *bind = settings->bind;
    for (int i = 0; i < bind->columns; i++) {
        if (bind_one(plan, vocabulary, bind->names[i], bind->texts[i][0], err) != NS_OK)
            return ns_config_blame(settings->config, BIND, err);
    }
    if (bind->columns > 0 && plan->sources->images->features)
        return ns_config_fail(settings->config, BIND, err,
                              "encoders need pictures, not feature vectors");
    return NS_OK;
}

/* Fills concepts[] with those that have no proxy yet. */
static int list_unbound(const ns_proxy_plan *plan, int32_t *concepts)
{
    int count = 0;
    for (int c = 0; c < plan->concepts; c++) {
        if (!plan->sources[c].bound)
            concepts[count++] = c;
    }
    return count;
}

/* The embeddings of the training images for one concept: from egp.proxy.embeddings, or else the
 * feature vectors that stand for the images. */
static ns_status import_one(ns_proxy_source *source, const ns_proxy_settings *settings,
                            const ns_split *train, const ns_vocabulary *vocabulary, ns_comm *host,
                            ns_error *err)
{
    const char *place = settings->embeddings;
    struct stat about;
    bool is_folder = stat(place, &about) == 0 && S_ISDIR(about.st_mode);
    host->broadcast(host, &is_folder, sizeof is_folder, 0);
    if (vocabulary->concepts > 1 && !is_folder)
        return ns_config_fail(settings->config, "egp.proxy.embeddings", err,
                              "several concepts need a folder with a file for each, such as "
                              "%.80s.npy; or train without clusters: egp = { mode = \"off\"; "
                              "align = false; }",
                              vocabulary->names[0]);
    if (!*place) {
        source->imported = train->images;
        return NS_OK;
    }
    char *path = is_folder ? ns_format("%s/%s.npy", place, vocabulary->names[source->number])
                           : ns_format("%s", place);
    source->owns_imported = true;
    ns_status status = ns_import_embeddings(&source->imported, path, train, host, err);
    free(path);
    return status;
}

static ns_status import(ns_proxy_plan *plan, const ns_proxy_settings *settings,
                        const ns_split *train, const ns_vocabulary *vocabulary, ns_comm *host,
                        ns_error *err)
{
    for (int c = 0; c < plan->concepts; c++) {
        ns_proxy_source *source = &plan->sources[c];
        if (source->bound)
            continue;
        if (settings->choice != NS_ENCODER_N2D && settings->choice != NS_ENCODER_PLAIN)
            return ns_config_fail(settings->config, ENCODER, err,
                                  "%s leave nothing to encode; expected n2d, or autoencoder to "
                                  "cluster them without UMAP",
                                  train->images.features ? "feature vectors"
                                                         : "imported embeddings");
        source->encoder = settings->choice;
        source->bound = true;
        NS_TRY(import_one(source, settings, train, vocabulary, host, err));
    }
    return NS_OK;
}

static bool is_taken(const ns_proxy_plan *plan, ns_encoder_id encoder)
{
    bool taken = false;
    for (int c = 0; c < plan->concepts; c++)
        taken |= plan->sources[c].bound && plan->sources[c].encoder == encoder;
    return taken;
}

/* Assigns the embeddings of egp.proxy.encoder to the concepts that egp.proxy.bind leaves. */
static ns_status assign_encoders(ns_proxy_plan *plan, const ns_proxy_settings *settings,
                                 const int32_t *unbound, int count, ns_error *err)
{
    ns_encoder_id choice = settings->choice;
    int offered = 0;
    ns_encoder_id offer[MAX_UNBOUND];
    if (count > MAX_UNBOUND && choice == NS_ENCODER_SPLIT)
        return ns_config_fail(settings->config, ENCODER, err,
                              "split serves at most %d concepts, not %d", MAX_UNBOUND, count);
    for (ns_encoder_id id = 0; id < NS_ENCODER_SPLIT; id++) {
        bool in_pair = id == NS_ENCODER_COLOUR || id == NS_ENCODER_SHAPE;
        if ((choice == NS_ENCODER_COLOUR_SHAPE ? in_pair : choice == id) && !is_taken(plan, id))
            offer[offered++] = id;
    }
    while (choice == NS_ENCODER_SPLIT && offered < count)
        offer[offered++] = NS_ENCODER_SPLIT;
    if (count > 0 && offered != count)
        return ns_config_fail(
            settings->config, ENCODER, err,
            "%s gives clusters for %s, but egp.proxy.bind leaves %d. Several concepts need split, "
            "colour-shape, an encoder bound to each, or a folder of egp.proxy.embeddings",
            choice == NS_ENCODER_COLOUR_SHAPE ? "colour-shape" : ns_encoders[choice].name,
            ns_plural(offered, "concept").text, count);
    for (int i = 0; i < count; i++) {
        ns_proxy_source *source = &plan->sources[unbound[i]];
        source->encoder = offer[i];
        source->bound = count == 1;
        source->head = choice == NS_ENCODER_SPLIT ? i : 0;
        source->other_heads = choice == NS_ENCODER_SPLIT ? count - 1 : 0;
    }
    return NS_OK;
}

/* The source with the embeddings of one and the size of another, which is added if it is new. */
static int32_t find_source(ns_proxy_plan *plan, int embedded, int sized)
{
    ns_proxy_source wanted = plan->sources[embedded];
    wanted.symbols = plan->sources[sized].symbols;
    for (int i = 0; i < plan->count; i++) {
        const ns_proxy_source *s = &plan->sources[i];
        if (!s->bound && s->encoder == wanted.encoder && s->head == wanted.head &&
            s->symbols == wanted.symbols)
            return i;
    }
    wanted.number = plan->count;
    plan->sources = ns_resize(plan->sources, plan->count + 1, sizeof wanted);
    plan->sources[plan->count] = wanted;
    return plan->count++;
}

/* Binding b is permutation number b of the unbound concepts, in the factorial number system. */
static void list_permutations(ns_proxy_plan *plan, const int32_t *unbound, int count)
{
    plan->bindings = 1;
    for (int i = 2; i <= count; i++)
        plan->bindings *= i;
    plan->source_of = NS_NEW(int32_t, (int64_t)plan->bindings * plan->concepts);
    for (int64_t b = 0; b < plan->bindings; b++) {
        int32_t *row = plan->source_of + b * plan->concepts;
        for (int c = 0; c < plan->concepts; c++)
            row[c] = c;
        for (int i = 0, code = (int)b; i < count && count > 1; code /= count - i++) {
            int32_t *other = &row[unbound[i + code % (count - i)]], taken = *other;
            *other = row[unbound[i]];
            row[unbound[i]] = find_source(plan, taken, unbound[i]);
        }
    }
}

ns_status ns_check_cluster_count(const ns_config *config, const ns_vocabulary *vocabulary,
                                 ns_error *err)
{
    int values = ns_first_value(vocabulary, vocabulary->concepts);
    if (values > NS_MAX_SOURCES)
        return ns_config_fail(config, "knowledge.concepts", err,
                              "they have %d values together, and clusters serve at most %d", values,
                              NS_MAX_SOURCES);
    return NS_OK;
}

ns_status ns_plan_proxies(ns_proxy_plan *plan, const ns_proxy_settings *settings,
                          const ns_split *train, const ns_vocabulary *vocabulary, ns_comm *host,
                          ns_error *err)
{
    *plan = (ns_proxy_plan){.concepts = vocabulary->concepts};
    NS_TRY(ns_check_cluster_count(settings->config, vocabulary, err));
    plan->count = vocabulary->concepts;
    plan->sources = NS_NEW(ns_proxy_source, plan->count);
    for (int c = 0; c < plan->count; c++)
        plan->sources[c] = (ns_proxy_source){c, vocabulary->sizes[c], .images = &train->images};
    NS_TRY(read_bind(plan, settings, vocabulary, err));
    if (*settings->embeddings || train->images.features)
        NS_TRY(import(plan, settings, train, vocabulary, host, err));
    int32_t unbound[NS_MAX_SOURCES];
    int count = list_unbound(plan, unbound);
    NS_TRY(assign_encoders(plan, settings, unbound, count, err));
    list_permutations(plan, unbound, count);
    for (int i = 0; i < plan->count; i++)
        NS_TRY(ns_proxy_check(settings, &plan->sources[i], err));
    return NS_OK;
}

void ns_proxy_plan_free(ns_proxy_plan *plan)
{
    for (int i = 0; i < plan->count; i++) {
        if (plan->sources[i].owns_imported)
            ns_image_set_free(&plan->sources[i].imported);
    }
    free(plan->sources);
    free(plan->source_of);
    *plan = (ns_proxy_plan){0};
}

static void list_bindings(ns_fitted_proxies *fitted, const ns_proxy_plan *plan)
{
    int places = plan->bindings * plan->concepts;
    fitted->bindings = (ns_bindings){plan->bindings, .proxies = NS_NEW(ns_proxy, places)};
    for (int at = 0; at < places; at++)
        fitted->bindings.proxies[at] = fitted->proxies[plan->source_of[at]];
}

ns_status ns_fit_plan(ns_fitted_proxies *fitted, const ns_proxy_plan *plan, ns_run *run,
                      const ns_proxy_settings *settings, ns_error *err)
{
    *fitted = (ns_fitted_proxies){plan->count, .proxies = NS_NEW(ns_proxy, plan->count)};
    NS_TRY(ns_proxies_obtain(fitted->proxies, run, settings, plan->sources, plan->count, err));
    list_bindings(fitted, plan);
    return NS_OK;
}

ns_status ns_restore_plan(ns_fitted_proxies *fitted, const ns_proxy_plan *plan,
                          ns_checkpoint *checkpoint, const ns_proxy_settings *settings,
                          ns_error *err)
{
    *fitted = (ns_fitted_proxies){plan->count, .proxies = NS_NEW(ns_proxy, plan->count)};
    for (int i = 0; i < plan->count; i++)
        NS_TRY(ns_proxy_restore(&fitted->proxies[i], checkpoint, settings, &plan->sources[i], err));
    list_bindings(fitted, plan);
    return NS_OK;
}

void ns_fitted_proxies_free(ns_fitted_proxies *fitted)
{
    for (int i = 0; i < fitted->count; i++)
        ns_proxy_free(&fitted->proxies[i]);
    free(fitted->proxies);
    free(fitted->bindings.proxies);
    *fitted = (ns_fitted_proxies){0};
}
