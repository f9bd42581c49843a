/* What the command-line tests need and the shell lacks.
 *   test-tool get FILE.json KEY.KEY    prints a value; a number picks from an array
 *   test-tool distance MODEL MODEL     prints the largest ‖a − b‖ / ‖a‖ over the parameters
 *   test-tool gap MODEL MODEL          prints ‖a − b‖ over all of them at once
 *   test-tool step RUN                 prints the step that the classifier would resume at
 *   test-tool points RUN               prints the tag, step and value of each scalar in its events
 *   test-tool precision RUN            prints each predicate's name, average precision over all
 *                                      pairs of the test split, and share of those pairs
 *   test-tool resnet FOLDER            writes a ResNet-18 with random weights
 *   test-tool peak FILE COMMAND...     runs it, and appends its peak memory in MB to the file
 *   test-tool idx FOLDER H W CHANNELS  writes a small set of bar images */
#include <math.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <yajl/yajl_tree.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/random.h"
#include "cpu/cpu.h"
#include "data/scenes/load.h"
#include "neurorule/inference/predictor.h"
#include "neurorule/settings.h"
#include "tests/support/random_resnet.h"
#include "train/checkpoint.h"
#include "train/event_files.h"
#include "train/folder.h"

static char *read_whole(const char *path)
{
    char *bytes;
    size_t size;
    ns_error err;
    if (ns_read_file(path, 1 << 30, &bytes, &size, &err) != NS_OK)
        ns_fatal("%s", err.message);
    return bytes;
}

static yajl_val child(yajl_val parent, const char *key)
{
    if (!YAJL_IS_ARRAY(parent))
        return yajl_tree_get(parent, (const char *[]){key, NULL}, yajl_t_any);
    size_t index = strtoul(key, NULL, 10);
    return index < parent->u.array.len ? parent->u.array.values[index] : NULL;
}

static int get(const char *path, char *dotted)
{
    char *text = read_whole(path);
    yajl_val root = yajl_tree_parse(text, NULL, 0), value = root;
    while (value && dotted)
        value = child(value, strsep(&dotted, "."));
    if (value)
        puts(YAJL_IS_STRING(value)   ? value->u.string
             : YAJL_IS_NUMBER(value) ? value->u.number.r
             : YAJL_IS_TRUE(value)   ? "true"
             : YAJL_IS_FALSE(value)  ? "false"
                                     : "other");
    yajl_tree_free(root);
    free(text);
    return !value;
}

static int distance(const char *first, const char *second, bool whole)
{
    char *a = read_whole(first), *b = read_whole(second);
    uint64_t size = *(uint64_t *)a;
    char *header = ns_format("%.*s", (int)size, a + 8);
    yajl_val root = yajl_tree_parse(header, NULL, 0);
    double worst = 0, total = 0;
    for (size_t i = 1; i < root->u.object.len; i++) {
        yajl_val offsets = yajl_tree_get(root->u.object.values[i],
                                         (const char *[]){"data_offsets", NULL}, yajl_t_array);
        double gap = 0, length = 0;
        for (int64_t at = offsets->u.array.values[0]->u.number.i;
             at < offsets->u.array.values[1]->u.number.i; at += 4) {
            double x = *(float *)(a + 8 + size + at), y = *(float *)(b + 8 + size + at);
            gap += (x - y) * (x - y);
            length += x == NS_MASKED_LOGIT ? 0 : x * x;
        }
        worst = isnan(gap) ? INFINITY : fmax(worst, sqrt(gap / length));
        total += gap;
    }
    printf("%g\n", whole ? sqrt(total) : worst);
    yajl_tree_free(root);
    free(header);
    free(a);
    free(b);
    return 0;
}

static int print_step(const char *folder)
{
    ns_context context = {.host = ns_comm_solo()};
    ns_checkpoint *checkpoint = ns_checkpoint_new(&context, folder);
    ns_error err;
    int64_t step = 0;
    if (ns_checkpoint_load(checkpoint, &err) != NS_OK)
        ns_fatal("%s", err.message);
    ns_checkpoint_track(checkpoint, "classifier", "step", NS_ON_HOST, NS_I64, 1, &step);
    printf("%ld\n", (long)step);
    ns_checkpoint_free(checkpoint);
    return 0;
}

static void print_point(void *out, ns_event_stamp stamp, const char *tag, const float *scalar)
{
    if (scalar)
        fprintf(out, "%s %ld %.6g\n", tag, (long)stamp.step, *scalar);
}

typedef struct {
    float logit;
    bool annotated;
} verdict;

/* Ties count against the model. */
static int by_falling_logit(const void *a, const void *b)
{
    const verdict *first = a, *second = b;
    return first->logit != second->logit ? (first->logit < second->logit) * 2 - 1
                                         : first->annotated - second->annotated;
}

static void print_precision(const char *name, verdict *verdicts, int64_t count)
{
    qsort(verdicts, (size_t)count, sizeof *verdicts, by_falling_logit);
    double sum = 0, hits = 0;
    for (int64_t place = 0; place < count; place++)
        sum += verdicts[place].annotated ? ++hits / (double)(place + 1) : 0;
    printf("%s %.4f %.4f\n", name, sum / hits, hits / (double)count);
}

static void print_precisions(ns_scene_predictor *predictor, const ns_scenes *scenes)
{
    int64_t predicates = scenes->vocabulary.predicates.count, pairs = 0, done = 0;
    for (int64_t index = 0; index < scenes->counts[NS_TEST]; index++) {
        int64_t n = ns_scene_at(scenes, NS_TEST, index).annotated.count;
        pairs += n * (n - 1);
    }
    verdict *verdicts = NS_NEW(verdict, predicates * pairs);
    for (int64_t index = 0; index < scenes->counts[NS_TEST]; index++) {
        ns_scene scene = ns_scene_at(scenes, NS_TEST, index);
        const float *logits = ns_scene_predictor_run(predictor, &scene, false).fused_logits;
        int n = scene.annotated.count;
        for (int pair = 0; pair < n * n; done += pair++ % (n + 1) != 0) {
            for (int p = 0; pair % (n + 1) != 0 && p < predicates; p++)
                verdicts[p * pairs + done].logit = logits[pair * predicates + p];
            for (const ns_relation *r = scene.relations; r < scene.relations + scene.relation_count;
                 r++) {
                if (r->subject * n + r->object == pair && r->subject != r->object)
                    verdicts[r->predicate * pairs + done].annotated = true;
            }
        }
    }
    for (int p = 0; p < predicates; p++)
        print_precision(scenes->vocabulary.predicates.names[p], verdicts + p * pairs, pairs);
    free(verdicts);
}

static int precision(const char *folder)
{
    ns_config *config = ns_neurorule_config();
    ns_backend *backend = ns_cpu_open(1, NS_SIMD_BEST);
    char *path = ns_run_path(folder, NS_RUN_CONFIG);
    ns_scenes scenes;
    ns_scene_predictor predictor;
    ns_error err;
    if (ns_config_read(config, path, &err) ||
        ns_scenes_load(&scenes, config, ns_comm_solo(), &err) ||
        ns_scene_predictor_open(&predictor, folder, config, NS_NEW_SKIPPED, backend, &err))
        ns_fatal("%s", err.message);
    print_precisions(&predictor, &scenes);
    ns_scene_predictor_close(&predictor);
    ns_scenes_free(&scenes);
    free(path);
    backend->close(backend);
    ns_config_free(config);
    return 0;
}

static FILE *start_idx(const char *folder, const char *stem, const char *ending, const int *sizes,
                       int rank)
{
    char *path = ns_format("%s/%s-%s", folder, stem, ending);
    FILE *file = fopen(path, "wb");
    free(path);
    fwrite((char[]){0, 0, 8, (char)rank}, 1, 4, file);
    for (int i = 0; i < rank; i++)
        fwrite(&(uint32_t){__builtin_bswap32((uint32_t)sizes[i])}, 4, 1, file);
    return file;
}

/* Class c is noise with its c-th fifth bright. */
static void write_bars(const char *folder, const char *stem, const int sizes[4], ns_random *random)
{
    FILE *images = start_idx(folder, stem, "images-idx3-ubyte", sizes, sizes[3] > 1 ? 4 : 3);
    FILE *classes = start_idx(folder, stem, "labels-idx1-ubyte", sizes, 1);
    int values = sizes[1] * sizes[2] * sizes[3];
    for (int image = 0; image < sizes[0]; image++) {
        fputc(image % 5, classes);
        for (int at = 0; at < values; at++)
            fputc(ns_random_below(random, 50) + (at * 5 / values == image % 5 ? 200 : 0), images);
    }
    fclose(images);
    fclose(classes);
}

static int note_peak(const char *path, char **command)
{
    pid_t child = fork();
    if (child == 0) {
        execvp(command[0], command);
        _exit(127);
    }
    int status;
    struct rusage usage;
    FILE *out = child > 0 && wait4(child, &status, 0, &usage) == child ? fopen(path, "a") : NULL;
    if (!out)
        return 1;
    fprintf(out, "%ld\n", usage.ru_maxrss / 1024);
    return fclose(out) == 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

int main(int count, char **arguments)
{
    if (count > 3 && strcmp(arguments[1], "peak") == 0)
        return note_peak(arguments[2], arguments + 3);
    if (count == 4 && strcmp(arguments[1], "get") == 0)
        return get(arguments[2], arguments[3]);
    if (count == 4 && (strcmp(arguments[1], "distance") == 0 || strcmp(arguments[1], "gap") == 0))
        return distance(arguments[2], arguments[3], strcmp(arguments[1], "gap") == 0);
    if (count == 3 && strcmp(arguments[1], "step") == 0)
        return print_step(arguments[2]);
    if (count == 3 && strcmp(arguments[1], "points") == 0) {
        ns_event_files_read(arguments[2], print_point, stdout);
        return 0;
    }
    if (count == 3 && strcmp(arguments[1], "precision") == 0)
        return precision(arguments[2]);
    if (count == 3 && strcmp(arguments[1], "resnet") == 0)
        return (int)test_write_resnet(arguments[2], &(ns_error){""});
    if (count != 6 || ns_make_folder(arguments[2], &(ns_error){""}) != NS_OK)
        return 2;
    int sizes[4] = {300};
    for (int i = 1; i < 4; i++)
        sizes[i] = (int)strtol(arguments[2 + i], NULL, 10);
    ns_random random = {1, 0};
    write_bars(arguments[2], "train", sizes, &random);
    write_bars(arguments[2], "t10k", sizes, &random);
    return 0;
}
