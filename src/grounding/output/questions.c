#include "grounding/output/questions.h"

#include "core/file.h"
#include "core/memory.h"
#include "core/text.h"
#include "data/images/withheld.h"
#include "grounding/output/origins.h"
#include "render/markup.h"

#define LISTED_QUESTIONS 20

static const ns_split *train_of(const ns_task *task)
{
    return &task->dataset.splits[NS_TRAIN];
}

int32_t *ns_asked_pictures(const ns_verdict *verdict, int *count)
{
    int32_t *pictures = NS_NEW(int32_t, verdict->question_count);
    *count = 0;
    for (int i = 0; i < verdict->question_count; i++) {
        if (i == 0 || verdict->questions[i].picture != verdict->questions[i - 1].picture)
            pictures[(*count)++] = verdict->questions[i].picture;
    }
    return pictures;
}

char *ns_picture_text(const ns_split *train, int32_t picture)
{
    if (!train->origins)
        return ns_format("picture %d (from 0) in %s", train->place[picture], train->file);
    const ns_picture_origin *origin = &train->origins[picture];
    char *image = ns_printable(origin->image);
    char *text = origin->row != NS_UNKNOWN ? ns_format("%s, row %d", image, origin->row)
                 : ns_has_box(origin)
                     ? ns_format("%s, box %s", image, ns_list_text(origin->box, 4).text)
                     : ns_format("%s", image);
    free(image);
    return text;
}

static void put_questions(FILE *out, const ns_task *task, const ns_verdict *verdict,
                          const char *separator)
{
    for (int i = 0; i < NS_MIN(verdict->question_count, LISTED_QUESTIONS); i++) {
        char *picture = ns_picture_text(train_of(task), verdict->questions[i].picture);
        fprintf(out, "%sthe %s of %s", i > 0 ? separator : "",
                task->knowledge.vocabulary.names[verdict->questions[i].concept], picture);
        free(picture);
    }
    if (verdict->question_count > LISTED_QUESTIONS)
        fprintf(out, "%sand %d more", separator, verdict->question_count - LISTED_QUESTIONS);
}

void ns_print_questions(FILE *out, const ns_task *task, const ns_verdict *verdict)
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
    const int32_t *table = ns_is_labelled(train->withheld, vocabulary->concepts, picture)
                               ? train->withheld
                               : train->given;
    for (int c = 0; c < vocabulary->concepts; c++) {
        int32_t value = table ? table[(int64_t)picture * vocabulary->concepts + c] : NS_UNKNOWN;
        fputc(',', out);
        if (value != NS_UNKNOWN)
            ns_put_csv(out, ns_value_name(vocabulary, c, value).text);
    }
    fputc('\n', out);
}

void ns_write_questions_csv(FILE *out, const ns_task *task, const ns_verdict *verdict)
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
    int count;
    int32_t *asked = ns_asked_pictures(verdict, &count);
    for (int i = 0; i < count; i++)
        put_row(out, task, asked[i], parts);
    free(asked);
    for (int32_t picture = 0; train->given && picture < train->pictures.count; picture++) {
        if (ns_is_labelled(train->given, vocabulary->concepts, picture) ||
            ns_is_labelled(train->withheld, vocabulary->concepts, picture))
            put_row(out, task, picture, parts);
    }
}

void ns_questions_fields(ns_json *json, const ns_task *task, const ns_verdict *verdict)
{
    const ns_split *train = train_of(task);
    if (verdict->question_count == 0)
        return;
    ns_json_int(json, "deciding_picture", train->place[verdict->questions[0].picture]);
    ns_json_int(json, "labels_needed", verdict->question_count);
    ns_json_array(json, "to_label");
    for (int i = 0; i < verdict->question_count; i++) {
        ns_question question = verdict->questions[i];
        ns_json_object(json, NULL);
        ns_json_text(json, "concept", task->knowledge.vocabulary.names[question.concept]);
        ns_json_int(json, "picture", train->place[question.picture]);
        if (train->origins)
            ns_origin_json(json, &train->origins[question.picture]);
        ns_json_end_object(json);
    }
    ns_json_end_array(json);
    ns_text_builder request;
    put_questions(ns_text_begin(&request), task, verdict, "; ");
    ns_json_text(json, "request", ns_text_end(&request));
    free(request.text);
}
