#include "report/questions.h"

#include <inttypes.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/text.h"
#include "io/png.h"
#include "report/markup.h"
#include "report/origins.h"

#define GAP 4
#define GAP_GREY 128
#define LONGEST_SIDE 128

static const ns_split *train_of(const ns_task *task)
{
    return &task->dataset.splits[NS_TRAIN];
}

static char *question_text(const ns_task *task, ns_question question)
{
    const ns_split *train = train_of(task);
    const char *concept = task->knowledge.vocabulary.names[question.concept];
    if (!train->origins)
        return ns_format("%s of picture %d (from 0) in %s", concept, train->place[question.picture],
                         train->file);
    const ns_picture_origin *origin = &train->origins[question.picture];
    char *image = ns_printable(origin->image);
    char *text =
        origin->row != NS_UNKNOWN ? ns_format("%s of %s, row %d", concept, image, origin->row)
        : ns_has_box(origin)
            ? ns_format("%s of %s, box %s", concept, image, ns_list_text(origin->box, 4).text)
            : ns_format("%s of %s", concept, image);
    free(image);
    return text;
}

static void put_ambiguity(FILE *out, const ns_task *task, const ns_naming *naming)
{
    if (naming->tied == 1)
        fputs("AMBIGUOUS. The search found another way to group the pictures that fits the labels "
              "as well.",
              out);
    else
        fprintf(out,
                "AMBIGUOUS. %s%d maps from clusters to symbols explain the labels equally well "
                "(%.1f%%, %.1f%%), and no training can decide; see acc_z_renamed.",
                naming->tied == NS_KEPT_MAPS ? "At least " : "", naming->tied,
                100 * ns_naming_explained(naming, 0), 100 * ns_naming_explained(naming, 1));
    if (naming->question_count > 1)
        fprintf(out, " %d concept labels would part them; nesy audit RUN names the pictures.",
                naming->question_count);
    if (naming->question_count != 1)
        return;
    char *question = question_text(task, naming->questions[0]);
    fprintf(out, " The true %s would part them.", question);
    free(question);
}

static void put_unused(FILE *out, const ns_vocabulary *vocabulary, int value)
{
    int concept = 0;
    while (value >= vocabulary->sizes[concept])
        value -= vocabulary->sizes[concept ++];
    fprintf(out,
            "UNRELIABLE. Next to no picture is read as %s %s. Either none shows it, or it is "
            "mistaken for another value.",
            vocabulary->names[concept], ns_value_name(vocabulary, concept, value).text);
}

static void put_binding(FILE *out, const ns_task *task, const ns_naming *naming)
{
    for (int c = 0; c < task->plan.concepts; c++)
        fprintf(out, "%s %s for %s", c == 0 ? " It takes the proxy" : ",",
                ns_proxy_name(ns_bound_source(&task->plan, naming->best.maps[0].binding, c)).text,
                task->knowledge.vocabulary.names[c]);
    fputs(naming->tied_bindings > 1 ? ", but another binding fits the labels as well." : ".", out);
}

char *ns_verdict_text(const ns_task *task, const ns_naming *naming)
{
    ns_text_builder text;
    FILE *out = ns_text_begin(&text);
    double best = 100 * ns_naming_explained(naming, 0), next = 100 * ns_naming_explained(naming, 1);
    fputs("naming: ", out);
    if (naming->verdict == NS_NAMING_OFF)
        fputs("off, so the search only binds the proxies.", out);
    else if (naming->verdict == NS_AMBIGUOUS)
        put_ambiguity(out, task, naming);
    else if (naming->verdict == NS_UNRELIABLE && naming->unused != NS_UNKNOWN)
        put_unused(out, &task->knowledge.vocabulary, naming->unused);
    else if (naming->verdict == NS_UNRELIABLE)
        fprintf(
            out,
            "UNRELIABLE. The clusters explain only %.1f%% of the labels, so the concepts may be "
            "wrong. Use better features (model.pretrained, egp.proxy) or more pictures.",
            best);
    else if (isnan(next))
        fprintf(out,
                "identified. The best map from clusters to symbols explains %.1f%% of the labels.",
                best);
    else
        fprintf(out,
                "identified. The best map from clusters to symbols explains %.1f%% of the labels, "
                "the next %.1f%%.",
                best, next);
    if (naming->bindings > 1)
        put_binding(out, task, naming);
    if (naming->rare > 0)
        fprintf(out, " The best map keeps %" PRId64 " of %s.", naming->rare - naming->rare_lost,
                ns_plural(naming->rare, "rare label").text);
    if (naming->given > 0)
        fprintf(out, " The best map agrees with %" PRId64 " of %s.",
                naming->given - naming->contradicted,
                ns_plural(naming->given, "given concept label").text);
    if (!naming->best.exact)
        fputs(" The search passed egp.naming_budget and is not exact.", out);
    return ns_text_end(&text);
}

void ns_print_questions(FILE *out, const ns_task *task, const ns_naming *naming)
{
    if (naming->question_count == 0)
        return;
    fputs("\nTo label:\n", out);
    for (int i = 0; i < naming->question_count; i++) {
        char *question = question_text(task, naming->questions[i]);
        fprintf(out, "  the %s\n", question);
        free(question);
    }
    if (naming->asking == NS_REMEDY_UNFINISHED)
        fputs("More may be needed afterwards.\n", out);
    fputs("\n--format csv prints them as a file to fill in. Train again with data.concept_labels "
          "set to it.\n",
          out);
}

static bool is_asked(const ns_naming *naming, int32_t picture)
{
    bool asked = false;
    for (int i = 0; i < naming->question_count; i++)
        asked |= naming->questions[i].picture == picture;
    return asked;
}

/* The path is absolute, so that the file may lie anywhere. */
static void put_row(FILE *out, const ns_task *task, int32_t picture, bool parts)
{
    const ns_split *train = train_of(task);
    const ns_vocabulary *vocabulary = &task->knowledge.vocabulary;
    if (train->origins) {
        char *path = ns_path_beside(train->file, train->origins[picture].image);
        ns_put_csv(out, path);
        free(path);
    } else {
        fprintf(out, "%d", train->place[picture]);
    }
    if (parts)
        ns_put_origin_cells(out, &train->origins[picture], train->pictures.features);
    for (int c = 0; c < vocabulary->concepts; c++) {
        int32_t value =
            train->given ? train->given[(int64_t)picture * vocabulary->concepts + c] : NS_UNKNOWN;
        fputc(',', out);
        if (value != NS_UNKNOWN)
            ns_put_csv(out, ns_value_name(vocabulary, c, value).text);
    }
    fputc('\n', out);
}

void ns_write_questions_csv(FILE *out, const ns_task *task, const ns_naming *naming)
{
    const ns_split *train = train_of(task);
    const ns_vocabulary *vocabulary = &task->knowledge.vocabulary;
    bool parts = false;
    for (int64_t picture = 0; train->origins && picture < train->pictures.count; picture++)
        parts |= ns_has_box(&train->origins[picture]) || train->origins[picture].row != NS_UNKNOWN;
    fprintf(out, "image%s", parts ? ns_origin_columns(train->pictures.features) : "");
    for (int c = 0; c < vocabulary->concepts; c++) {
        fputc(',', out);
        ns_put_csv(out, vocabulary->names[c]);
    }
    fputc('\n', out);
    for (int i = 0; i < naming->question_count; i++)
        put_row(out, task, naming->questions[i].picture, parts);
    for (int32_t picture = 0; train->given && picture < train->pictures.count; picture++) {
        bool labelled = false;
        for (int c = 0; c < vocabulary->concepts; c++)
            labelled |= train->given[(int64_t)picture * vocabulary->concepts + c] != NS_UNKNOWN;
        if (labelled && !is_asked(naming, picture))
            put_row(out, task, picture, parts);
    }
}

static void add_questions(ns_json *json, const ns_task *task, const ns_naming *naming)
{
    const ns_split *train = train_of(task);
    ns_text_builder request;
    ns_text_begin(&request);
    ns_json_int(json, "deciding_picture", train->place[naming->questions[0].picture]);
    ns_json_int(json, "labels_needed", naming->question_count);
    ns_json_array(json, "to_label");
    for (int i = 0; i < naming->question_count; i++) {
        ns_question question = naming->questions[i];
        ns_json_object(json, NULL);
        ns_json_text(json, "concept", task->knowledge.vocabulary.names[question.concept]);
        ns_json_int(json, "picture", train->place[question.picture]);
        if (train->origins)
            ns_origin_json(json, &train->origins[question.picture]);
        ns_json_end_object(json);
        char *text = question_text(task, question);
        fprintf(request.stream, "%sthe %s", i > 0 ? "; " : "", text);
        free(text);
    }
    ns_json_end_array(json);
    ns_json_text(json, "request", ns_text_end(&request));
    free(request.text);
}

void ns_binding_json(ns_json *json, const char *name, const ns_task *task, int binding)
{
    ns_json_object(json, name);
    for (int c = 0; c < task->plan.concepts; c++)
        ns_json_text(json, task->knowledge.vocabulary.names[c],
                     ns_proxy_name(ns_bound_source(&task->plan, binding, c)).text);
    ns_json_end_object(json);
}

void ns_naming_json(ns_json *json, const ns_task *task, const ns_naming *naming)
{
    ns_json_object(json, "naming");
    ns_json_text(json, "verdict", ns_verdict_names[naming->verdict]);
    ns_json_real(json, "explained", ns_naming_explained(naming, 0));
    if (naming->bindings > 1) {
        ns_binding_json(json, "proxies", task, naming->best.maps[0].binding);
        ns_json_int(json, "tied_bindings", naming->tied_bindings);
    }
    if (naming->rare > 0) {
        ns_json_int(json, "rare_labels", naming->rare);
        ns_json_int(json, "lost_rare_labels", naming->rare_lost);
    }
    if (naming->verdict != NS_NAMING_OFF) {
        ns_json_real(json, "per_object", naming->per_object);
        ns_json_bool(json, "exact", naming->best.exact);
        ns_json_int(json, "tied", naming->tied);
        ns_json_int(json, "concept_labels", naming->given);
        ns_json_int(json, "contradicted_labels", naming->contradicted);
        ns_json_array(json, "maps");
        for (int place = 0; place < naming->best.count; place++) {
            ns_json_object(json, NULL);
            ns_json_ints(json, "symbols", naming->best.maps[place].symbol_of, naming->clusters);
            if (naming->bindings > 1)
                ns_binding_json(json, "proxies", task, naming->best.maps[place].binding);
            ns_json_real(json, "explained", ns_naming_explained(naming, place));
            ns_json_end_object(json);
        }
        ns_json_end_array(json);
    }
    if (naming->question_count > 0)
        add_questions(json, task, naming);
    ns_json_end_object(json);
}

uint8_t *ns_questions_png(const ns_task *task, const ns_naming *naming, size_t *size)
{
    const ns_pictures *pictures = &train_of(task)->pictures;
    int64_t channels = pictures->channels;
    if (naming->question_count == 0 || pictures->features || channels > 4)
        return NULL;
    int64_t stride = ns_ceil_div(NS_MAX(pictures->height, pictures->width), LONGEST_SIDE);
    int64_t height = ns_ceil_div(pictures->height, stride),
            each = ns_ceil_div(pictures->width, stride);
    int64_t width = naming->question_count * (each + GAP) - GAP, bytes = height * width * channels;
    uint8_t *strip = memset(NS_NEW(uint8_t, bytes), GAP_GREY, (size_t)bytes);
    for (int i = 0; i < naming->question_count; i++) {
        const uint8_t *picture =
            pictures->pixels + naming->questions[i].picture * ns_picture_bytes(pictures);
        for (int64_t at = 0; at < height * each; at++)
            memcpy(strip + (at / each * width + i * (each + GAP) + at % each) * channels,
                   picture + (at / each * pictures->width + at % each) * stride * channels,
                   (size_t)channels);
    }
    uint8_t *png = ns_png_encode(strip, (int)height, (int)width, (int)channels, size);
    free(strip);
    return png;
}
