/* The loop over inputs and outputs, and what a NeuroRule model makes of one input. */
#include <errno.h>

#include "cli/scene_run.h"
#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/text.h"
#include "report/graphs.h"

#define USUAL_TRIPLETS 20

static const struct {
    const char *name, *file, *header;
    void (*write)(FILE *out, const ns_scene_graph *graph);
} formats[] = {
    {"json", "graphs.jsonl", "", ns_write_graph_json},
    {"csv", "triples.csv", NS_TRIPLES_HEADER, ns_write_graph_triples},
    {"dot", "graphs.dot", "", ns_write_graph_dot},
};

typedef struct {
    const ns_invocation *call;
    ns_triplet_choice choice;
    ns_scene_run run;
    int printed; /* the format of standard output, or −1 */
    ns_output files[NS_COUNT(formats)];
    int64_t images;
} prediction;

static ns_status choose_format(const ns_invocation *call, int *format, ns_error *err)
{
    const char *name = call->flags[NS_FLAG_FORMAT];
    if (name && call->flags[NS_FLAG_JSON])
        return ns_fail(err, NS_BAD_INPUT, "give --json or --format, not both");
    if (!name) {
        *format = call->flags[NS_FLAG_OUT] && !call->flags[NS_FLAG_JSON] ? -1 : 0;
        return NS_OK;
    }
    for (*format = 0; *format < NS_COUNT(formats); ++*format) {
        if (strcmp(name, formats[*format].name) == 0)
            return NS_OK;
    }
    return ns_fail(err, NS_BAD_INPUT, "--format is %.80s; expected json, csv or dot", name);
}

static ns_status check_inputs(const ns_invocation *call, ns_error *err)
{
    if (call->flags[NS_FLAG_FEATURES] && call->operand_count > 2)
        return ns_fail(err, NS_BAD_INPUT, "--features belongs to one INPUT, but there are %d",
                       call->operand_count - 1);
    for (int i = 1; i < call->operand_count; i++) {
        if (!ns_exists(call->operands[i]))
            return ns_fail(err, NS_BAD_INPUT, "%s: %s", call->operands[i], strerror(errno));
    }
    return NS_OK;
}

static ns_status open_files(prediction *p, const char *folder, ns_error *err)
{
    NS_TRY(ns_make_folder(folder, err));
    for (int i = 0; i < NS_COUNT(formats); i++)
        NS_TRY(ns_folder_open_output(folder, formats[i].file, &p->files[i], err));
    return NS_OK;
}

/* None takes its name unless all are on the disk. */
static ns_status commit_files(prediction *p, const char *folder, ns_error *err)
{
    for (int i = 0; i < NS_COUNT(formats); i++)
        NS_TRY(ns_output_sync(&p->files[i], err));
    for (int i = 0; i < NS_COUNT(formats); i++)
        NS_TRY(ns_output_commit(&p->files[i], err));
    ns_log("wrote %s to graphs.jsonl, triples.csv and graphs.dot in %s",
           ns_plural(p->images, "image").text, folder);
    return NS_OK;
}

static void write_to(FILE *out, int format, const ns_scene_graph *graph, bool first)
{
    if (first)
        fputs(formats[format].header, out);
    formats[format].write(out, graph);
}

static ns_status write_graph(prediction *p, const ns_scene_graph *graph, ns_error *err)
{
    bool first = p->images++ == 0;
    for (int i = 0; i < NS_COUNT(formats); i++) {
        if (p->files[i].stream)
            write_to(p->files[i].stream, i, graph, first);
    }
    if (p->printed < 0) {
        ns_log_progress("%s", ns_plural(p->images, "image").text);
        return NS_OK;
    }
    write_to(stdout, p->printed, graph, first);
    if (fflush(stdout))
        return ns_fail(err, NS_FAILED, "cannot write the result: %s", strerror(errno));
    return NS_OK;
}

static ns_status predict_scenes(prediction *p, const char *path, ns_error *err)
{
    ns_scenes scenes;
    ns_status status = ns_scene_run_read_new(&p->run, path, &scenes, err);
    for (int64_t i = 0; status == NS_OK && i < scenes.counts[NS_TEST]; i++) {
        ns_scene_graph graph = ns_scene_run_graph(&p->run, path, ns_scene_at(&scenes, NS_TEST, i),
                                                  scenes.has_detections);
        status = ns_choose_triplets(&graph, &p->choice, err);
        if (status == NS_OK)
            status = write_graph(p, &graph, err);
        free(graph.triplets);
    }
    ns_scenes_free(&scenes);
    return status;
}

static ns_status predict_all(prediction *p, ns_error *err)
{
    const ns_invocation *call = p->call;
    const char *folder = call->flags[NS_FLAG_OUT];
    NS_TRY(choose_format(call, &p->printed, err));
    NS_TRY(ns_scene_run_open(&p->run, call, "predict", false, err));
    NS_TRY(ns_scene_run_choice(&p->run, USUAL_TRIPLETS, &p->choice, err));
    NS_TRY(check_inputs(call, err));
    if (folder)
        NS_TRY(open_files(p, folder, err));
    for (int i = 1; i < call->operand_count; i++)
        NS_TRY(predict_scenes(p, call->operands[i], err));
    return folder ? commit_files(p, folder, err) : NS_OK;
}

static ns_status predict(const ns_invocation *call, ns_error *err)
{
    prediction p = {.call = call};
    ns_status status = predict_all(&p, err);
    for (int i = 0; i < NS_COUNT(formats); i++)
        ns_output_discard(&p.files[i]);
    ns_scene_run_close(&p.run);
    return status;
}

static ns_status run_predict(const ns_invocation *call, ns_error *err)
{
    return ns_on_first_rank(call, predict, err);
}

const ns_command ns_predict_command = {
    .name = "predict",
    .summary = "apply a run's model to new inputs",
    .operand = "RUN INPUT...",
    .flags = 1U << NS_FLAG_OUT | 1U << NS_FLAG_FORMAT | 1U << NS_FLAG_TOP |
             1U << NS_FLAG_THRESHOLD | 1U << NS_FLAG_FEATURES,
    .help =
        "Prints a JSON line with the entities and the 20 best triplets of each image, by the\n"
        "NeuroRule model in the run folder RUN. An INPUT is a COCO file of entities, or a file of\n"
        "detections. --format is json, csv or dot. --out writes graphs.jsonl, triples.csv and\n"
        "graphs.dot instead.",
    .run = run_predict,
};
