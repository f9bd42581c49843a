/* A caller of libnesy.so, for tests/api/test_library.sh. It has its own locale, rounding, traps and
 * OpenBLAS threads, and fails if the library leaves those changed.
 *   library-client train CONF RUN [KEY=VALUE]...     prints the metrics
 *   library-client stop CONF RUN [KEY=VALUE]...      the same, stopped once in its second epoch
 *   library-client twice CONF RUN [KEY=VALUE]...     prints the status and message of two trainings
 *   library-client check|audit CONF
 *   library-client evaluate|verdict|describe|rules RUN
 *   library-client predict RUN OBJECTS FILE...       images, or .npy files of vectors
 *   library-client graphs RUN TOP IMAGE|WxH [CLASS:X1,Y1,X2,Y2[,FEATURE]]...
 *   library-client detect RUN KEY=VALUE TOP IMAGE ...  the same under that assignment
 *   library-client misuse CONF RUN                   for a trained run of two objects
 *   library-client outlive CONF RUN [KEY=VALUE]...   handles across a chdir, a fork and a new run
 */
#include <cblas.h>
#include <fenv.h>
#include <locale.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/nesy.h"
#include "core/arena.h"
#include "core/memory.h"
#include "io/images/image.h"
#include "io/images/image_file.h"
#include "io/npy.h"

#define MAX_INPUTS 4096

static nesy_session *session;
static nesy_config *config;
static nesy_predictor *predictor;
static char *result;

#define TRY(call)                 \
    do {                          \
        nesy_status got = (call); \
        if (got != NESY_OK)       \
            return got;           \
    } while (0)

static void log_line(const char *line, void *stops)
{
    fprintf(stderr, "log: %s\n", line);
    if (stops && strstr(line, "epoch  1/") && strstr(line, " val ") && (*(int *)stops)++ == 0)
        nesy_request_stop();
}

static nesy_status train(const char *command, char **words)
{
    int stops = 0;
    nesy_session_set_log(session, log_line, strcmp(command, "stop") == 0 ? &stops : NULL);
    TRY(nesy_config_load(&config, session, words[0], (const char *const *)words + 2));
    if (strcmp(command, "train") != 0) {
        nesy_status status = nesy_train(config, words[1], NESY_NEW, NESY_JSON, &result);
        fprintf(stderr, "first: %d %s\n", status, nesy_error());
        nesy_free(result);
    }
    return nesy_train(config, words[1], NESY_RESUME, NESY_JSON, &result);
}

/* The predictor outlives its config and session. */
static nesy_status open_predictor(const char *run, const char *assignment)
{
    nesy_session *own;
    nesy_config *keys;
    TRY(nesy_session_open(&own));
    nesy_status status = nesy_config_load_run(&keys, own, run, (const char *[]){assignment, NULL});
    if (status == NESY_OK)
        status = nesy_predictor_open(&predictor, keys);
    nesy_config_free(keys);
    nesy_session_close(own);
    return status;
}

static ns_arena memory;

static const void *keep(const void *bytes, size_t size)
{
    return memcpy(ns_arena_take(&memory, size), bytes, size);
}

static nesy_image read_image(const char *path)
{
    ns_image image;
    ns_error err;
    if (ns_image_read(&image, path, false, &err) != NS_OK)
        ns_fatal("%s", err.message);
    size_t samples = (size_t)image.height * image.width * image.channels;
    const void *data = image.deep ? keep(image.deep, 2 * samples) : keep(image.pixels, samples);
    free(image.pixels);
    return (nesy_image){data, image.deep ? NESY_UINT16 : NESY_UINT8, image.height, image.width,
                        image.channels};
}

static int read_vectors(const char *path, nesy_image *vectors)
{
    ns_npy npy;
    ns_error err;
    if (ns_npy_open(&npy, path, &err) != NS_OK)
        ns_fatal("%s", err.message);
    float *values = ns_arena_take(&memory, (size_t)(npy.rows * npy.columns) * sizeof *values);
    if (ns_npy_read(&npy, 0, npy.rows, values, &err) != NS_OK)
        ns_fatal("%s", err.message);
    int rows = (int)npy.rows;
    for (int row = 0; row < rows; row++)
        vectors[row] =
            (nesy_image){values + row * npy.columns, NESY_FLOAT32, 1, 1, (int)npy.columns};
    ns_npy_close(&npy);
    return rows;
}

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static nesy_status predict(char **words)
{
    static nesy_image images[MAX_INPUTS];
    int count = 0;
    for (char **file = words + 1; *file; file++) {
        if (strstr(*file, ".npy"))
            count += read_vectors(*file, images + count);
        else
            images[count++] = read_image(*file);
    }
    return nesy_predict(predictor, images, count, number(words[0]), &result);
}

static nesy_status predict_graph(char **words)
{
    static nesy_entity entities[MAX_INPUTS];
    static float features[MAX_INPUTS];
    nesy_scene scene = {.entities = entities};
    nesy_image image;
    if (strchr(words[1], '.')) {
        image = read_image(words[1]);
        scene.image = &image;
    } else {
        scene.width = number(strsep(&words[1], "x"));
        scene.height = number(words[1]);
    }
    for (char **word = words + 2; *word; word++, scene.entity_count++) {
        nesy_entity *entity = &entities[scene.entity_count];
        char *rest = *word;
        *entity = (nesy_entity){strsep(&rest, ":"), .score = 1, &features[scene.entity_count]};
        for (int side = 0; side < 4; side++)
            entity->box[side] = (float)number(strsep(&rest, ","));
        scene.feature_count = rest != NULL;
        features[scene.entity_count] = rest ? (float)number(rest) : 0;
    }
    return nesy_predict_graphs(predictor, &scene, 1, number(words[0]), &result);
}

static int faults;

static void expect_refusal(nesy_status status, const char *words, int line)
{
    if (status == NESY_BAD_INPUT && strstr(nesy_error(), words) && !result)
        return;
    fprintf(stderr, "line %d: got %d and \"%s\"\n", line, status, nesy_error());
    faults++;
}
#define REFUSES(call, words) expect_refusal(call, words, __LINE__)

static nesy_status misuse_config(const char *path, const char *run)
{
    REFUSES(nesy_session_open_fortran(&(nesy_session *){0}, 0), "MPI is not running");
    REFUSES(nesy_config_load(&config, session, NULL, NULL), "is NULL");
    REFUSES(nesy_config_load(&config, session, run, NULL), run);
    REFUSES(nesy_config_load_run(&config, session, path, NULL), "not a run folder");
    REFUSES(nesy_train(config, run, NESY_NEW, NESY_JSON, &result), "config is NULL");
    TRY(nesy_config_load(&config, session, path, NULL));
    REFUSES(nesy_config_set(config, "train.rat", "1"), "did you mean train.rate?");
    REFUSES(nesy_config_set(config, "train", "{ batch = 7; rate = -1; }"), "train.rate");
    REFUSES(nesy_config_set(config, "family", "neurorule"), "give it to nesy_config_load");
    REFUSES(nesy_config_set(config, "seed=1", ""), "the key holds a =");
    /* A message that is cut inside a character stays UTF-8. */
    REFUSES(nesy_config_set(config, "caf\xc3", "1"), "unknown key caf\\xc3;");
    REFUSES(nesy_train(config, run, NESY_NEW, NESY_JSON, &result), "holds a run already");
    REFUSES(nesy_train(config, run, (nesy_train_mode)7, NESY_JSON, &result), "mode");
    REFUSES(nesy_train(config, run, NESY_RESUME, NESY_CSV, &result), "NESY_JSON or NESY_TEXT");
    REFUSES(nesy_evaluate(config, NESY_JSON, &result), "nesy_config_load_run");
    REFUSES(nesy_predictor_open(&predictor, config), "nesy_config_load_run");
    REFUSES(nesy_audit(config, NESY_OWN_DATA, NESY_CSV, &result), "needs a run folder");
    /* No refused assignment has left a trace, so the run is this config's, and finished. */
    TRY(nesy_train(config, run, NESY_RESUME, NESY_JSON, NULL));
    TRY(nesy_config_set(config, "method.gedi.steps", "3"));
    REFUSES(nesy_check(config, NESY_JSON, &result), "would have no effect");
    return NESY_OK;
}

static nesy_status misuse_predictor(const char *run)
{
    TRY(open_predictor(run, NULL));
    static const uint16_t dim[] = {1, 9, 200, 70};
    nesy_image good = {dim, NESY_UINT8, 2, 2, 1};
    const struct {
        nesy_image image;
        const char *words;
    } bad[] = {{{NULL, NESY_UINT8, 2, 2, 1}, "images[1]: its data is NULL"},
               {{dim, NESY_FLOAT32, 1, 1, 1}, "images[1]: the model takes pixels"},
               {{dim, NESY_UINT8, 1, 2, 4}, "images[1]: is 1 x 2 x 4"},
               {{dim, NESY_UINT8, -2, -2, 1}, "images[1]: is -2 x -2 x 1"},
               {{dim, NESY_UINT8, 1 << 30, 1 << 30, 3}, "images[1]: has more than the limit"},
               {{dim, NESY_UINT16, 2, 2, 1}, "data.levels"}};
    for (int i = 0; i < NS_COUNT(bad); i++)
        REFUSES(nesy_predict(predictor, (nesy_image[]){good, bad[i].image}, 2, 2, &result),
                bad[i].words);
    REFUSES(nesy_predict(predictor, &good, 1, 2, &result), "no whole examples");
    REFUSES(nesy_predict(predictor, &good, 3, 3, &result), "objects is 3");
    REFUSES(nesy_predict(predictor, &good, 1, 0, &result), "objects is 0");
    REFUSES(nesy_predict(predictor, NULL, 2, 2, &result), "images is NULL");
    REFUSES(nesy_predict(NULL, &good, 1, 1, &result), "is NULL");
    REFUSES(nesy_predict_graphs(predictor, NULL, 0, 1, &result), "needs a NeuroRule run");
    REFUSES(nesy_predictor_rules(predictor, NESY_TEXT, &result), "needs a NeuroRule run");
    return nesy_predict(predictor, NULL, 0, 2, &result);
}

static nesy_status predict_blank(void)
{
    static const uint8_t black[1];
    static nesy_image images[MAX_INPUTS / 8];
    for (int i = 0; i < NS_COUNT(images); i++)
        images[i] = (nesy_image){black, NESY_UINT8, 1, 1, 1};
    char *json;
    nesy_status status = nesy_predict(predictor, images, NS_COUNT(images), 1, &json);
    nesy_free(json);
    return status;
}

/* RUN is relative, and trained by this config. */
static nesy_status outlive(char **words)
{
    nesy_config *run;
    TRY(nesy_config_load(&config, session, words[0], (const char *const *)words + 2));
    TRY(nesy_config_load_run(&run, session, words[1], NULL));
    char *folder = realpath(words[1], NULL);
    faults += chdir("/") != 0 || nesy_predictor_open(&predictor, run) != NESY_OK ||
              predict_blank() != NESY_OK;

    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(predict_blank());
    }
    int ended;
    faults += waitpid(child, &ended, 0) != child || ended != 0;

    /* A refused training leaves the request to the next. */
    nesy_request_stop();
    REFUSES(nesy_train(config, folder, NESY_NEW, NESY_JSON, NULL), "holds a run already");
    faults += nesy_config_set(config, "seed", "2") != NESY_OK;
    faults += nesy_train(config, folder, NESY_OVERWRITE, NESY_JSON, NULL) != NESY_STOPPED;
    faults += nesy_train(config, folder, NESY_RESUME, NESY_JSON, NULL) != NESY_OK;
    REFUSES(nesy_evaluate(run, NESY_JSON, &result), "has been replaced");
    REFUSES(nesy_predictor_open(&(nesy_predictor *){0}, run), "has been replaced");
    nesy_config_free(run);
    free(folder);
    return predict_blank();
}

static nesy_status run_command(const char *command, char **words)
{
#define IS(name) (strcmp(command, name) == 0)
    TRY(nesy_session_open(&session));
    if (IS("train") || IS("stop") || IS("twice"))
        return train(command, words);
    if (IS("outlive"))
        return outlive(words);
    if (IS("misuse")) {
        TRY(misuse_config(words[0], words[1]));
        return misuse_predictor(words[1]);
    }
    if (IS("check") || IS("audit") || IS("evaluate") || IS("verdict")) {
        bool of_run = IS("evaluate") || IS("verdict");
        TRY((of_run ? nesy_config_load_run : nesy_config_load)(&config, session, words[0],
                                                               (const char *const *)words + 1));
        return IS("check")      ? nesy_check(config, NESY_JSON, &result)
               : IS("evaluate") ? nesy_evaluate(config, NESY_JSON, &result)
                                : nesy_audit(config, NESY_OWN_DATA, NESY_JSON, &result);
    }
    TRY(open_predictor(words[0], IS("detect") ? words[1] : NULL));
    return IS("describe") ? nesy_predictor_describe(predictor, &result)
           : IS("rules")  ? nesy_predictor_rules(predictor, NESY_JSON, &result)
           : IS("detect") ? predict_graph(words + 2)
           : IS("graphs") ? predict_graph(words + 1)
                          : predict(words + 1);
}

static bool has_own_modes(void)
{
    bool own = true;
#pragma omp parallel num_threads(2) reduction(& : own)
    {
        volatile float tiny = 1e-30f, subnormal = tiny * 1e-10f;
        own = subnormal > 0 && fegetround() == FE_UPWARD && fegetexcept() == FE_INVALID;
    }
    return own && uselocale(NULL) == LC_GLOBAL_LOCALE;
}

int main(int count, char **arguments)
{
    if (count < 3 || !setlocale(LC_NUMERIC, ""))
        return 3;
    unsetenv("LOCPATH"); /* with it, glibc's newlocale leaks */
    openblas_set_num_threads(2);
    int blas_threads = openblas_get_num_threads();
#pragma omp parallel num_threads(2)
    {
        fesetround(FE_UPWARD);
        feenableexcept(FE_INVALID);
    }
    memory = ns_host_arena();
    nesy_status status = run_command(arguments[1], arguments + 2);
    fputs(result ? result : "", stdout);
    nesy_free(result);
    nesy_predictor_close(predictor);
    nesy_config_free(config);
    nesy_session_close(session);
    ns_arena_free(&memory);
    if (status != NESY_OK)
        fprintf(stderr, "nesy: %s\n", nesy_error());
    fprintf(stderr, "one half is %.1f\n", 0.5);
    if (!has_own_modes() || openblas_get_num_threads() != blas_threads)
        return fprintf(stderr, "the library has changed the process\n"), 3;
    return faults > 0 ? 3 : status;
}
