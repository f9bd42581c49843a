#include "grounding/output/questions.h"

#include "core/file.h"
#include "core/memory.h"
#include "core/text.h"
#include "data/images/withheld.h"
#include "grounding/output/origins.h"
#include "render/markup.h"

#define LISTED_QUESTIONS 20

static const ns_split *train_of(const ns_grounding_task *task)
{
    return &task->dataset.splits[NS_TRAIN];
}

int32_t *ns_asked_images(const ns_verdict *verdict, int *count)
{
    int32_t *images = NS_NEW(int32_t, verdict->question_count);
    *count = 0;
    for (int i = 0; i < verdict->question_count; i++) {
        if (i == 0 || verdict->questions[i].image != verdict->questions[i - 1].image)
            images[(*count)++] = verdict->questions[i].image;
    }
    return images;
}

char *ns_image_text(const ns_split *train, int32_t image)
{
    if (!train->origins)
        return ns_format("picture %d (from 0) in %s", train->place[image], train->file);
    const ns_image_origin *origin = &train->origins[image];
    char *name = ns_printable(origin->image);
    char *text = origin->row != NS_UNKNOWN ? ns_format("%s, row %d", name, origin->row)
                 : ns_has_box(origin)
                     ? ns_format("%s, box %s", name, ns_list_text(origin->box, 4).text)
                     : ns_format("%s", name);
    free(name);
    return text;
}

static void put_questions(FILE *out, const ns_grounding_task *task, const ns_verdict *verdict,
                          const char *separator)
{
    for (int i = 0; i < NS_MIN(verdict->question_count, LISTED_QUESTIONS); i++) {
        char *image = ns_image_text(train_of(task), verdict->questions[i].image);
        fprintf(out, "%sthe %s of %s", i > 0 ? separator : "",
                task->knowledge.vocabulary.names[verdict->questions[i].concept], image);
        free(image);
    }
    if (verdict->question_count > LISTED_QUESTIONS)
        fprintf(out, "%sand %d more", separator, verdict->question_count - LISTED_QUESTIONS);
}

void ns_print_questions(FILE *out, const ns_grounding_task *task, const ns_verdict *verdict)
{
    if (verdict->question_count == 0)
        return;
    fputs("\nTo label:\n  ", out);
    put_questions(out, task, verdict, "\n  ");
    fputs(
        "\n\n--format csv prints them as a file to fill in, and the page of nesy report takes the "
        "answers too.\nTrain again with data.concept_labels set to that file, and train.init to "
        "this run.\n",
        out);
}

/* The path is absolute, so that the file may lie anywhere. */
static void put_row(FILE *out, const ns_grounding_task *task, int32_t image,
                    ns_origin_columns parts)
{
    const ns_split *train = train_of(task);
    const ns_vocabulary *vocabulary = &task->knowledge.vocabulary;
    if (train->origins) {
        char *path = ns_path_beside(train->file, train->origins[image].image);
        ns_put_csv(out, path);
        free(path);
    } else {
        fprintf(out, "%d", train->place[image]);
    }
    if (train->origins)
        ns_put_origin_cells(out, &train->origins[image], parts);
    const int32_t *table = ns_is_labelled(train->withheld, vocabulary->concepts, image)
                               ? train->withheld
                               : train->given;
    for (int c = 0; c < vocabulary->concepts; c++) {
        int32_t value = table ? table[(int64_t)image * vocabulary->concepts + c] : NS_UNKNOWN;
        fputc(',', out);
        if (value != NS_UNKNOWN)
            ns_put_csv(out, ns_value_name(vocabulary, c, value).text);
    }
    fputc('\n', out);
}

void ns_write_questions_csv(FILE *out, const ns_grounding_task *task, const ns_verdict *verdict)
{
    const ns_split *train = train_of(task);
    const ns_vocabulary *vocabulary = &task->knowledge.vocabulary;
    ns_origin_columns parts = {0};
    for (int64_t image = 0; train->origins && image < train->images.count; image++) {
        parts.box |= ns_has_box(&train->origins[image]);
        parts.row |= train->origins[image].row != NS_UNKNOWN;
    }
    fputs("image", out);
    ns_put_origin_header(out, parts);
    for (int c = 0; c < vocabulary->concepts; c++) {
        fputc(',', out);
        ns_put_csv(out, vocabulary->names[c]);
    }
    fputc('\n', out);
    int count;
    int32_t *asked = ns_asked_images(verdict, &count);
    for (int i = 0; i < count; i++)
        put_row(out, task, asked[i], parts);
    free(asked);
    for (int32_t image = 0; train->given && image < train->images.count; image++) {
        if (ns_is_labelled(train->given, vocabulary->concepts, image) ||
            ns_is_labelled(train->withheld, vocabulary->concepts, image))
            put_row(out, task, image, parts);
    }
}

void ns_questions_fields(ns_json *json, const ns_grounding_task *task, const ns_verdict *verdict)
{
    const ns_split *train = train_of(task);
    if (verdict->question_count == 0)
        return;
    ns_json_int(json, "deciding_picture", train->place[verdict->questions[0].image]);
    ns_json_int(json, "labels_needed", verdict->question_count);
    ns_json_array(json, "to_label");
    for (int i = 0; i < verdict->question_count; i++) {
        ns_question question = verdict->questions[i];
        ns_json_object(json, NULL);
        ns_json_text(json, "concept", task->knowledge.vocabulary.names[question.concept]);
        ns_json_int(json, "picture", train->place[question.image]);
        if (train->origins)
            ns_origin_json(json, &train->origins[question.image]);
        ns_json_end_object(json);
    }
    ns_json_end_array(json);
    ns_text_builder request;
    put_questions(ns_text_begin(&request), task, verdict, "; ");
    ns_json_text(json, "request", ns_text_end(&request));
    free(request.text);
}
