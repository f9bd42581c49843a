#include "neurorule/advice.h"

#include "core/memory.h"
#include "core/text.h"

#define ENOUGH_EXAMPLES 100 /* of one predicate */
#define ENOUGH_TRIPLETS 2000
#define ENOUGH_VALIDATION 200
#define ENOUGH_STEPS 300

static void advise(FILE *out, const float *training, int predicates)
{
    int64_t steps = (int64_t)training[NS_TRAINED_STEPS],
            held = (int64_t)training[NS_VALIDATION_TRIPLETS];
    int64_t triplets = 0;
    int scarce = 0;
    for (int p = 0; p < predicates; p++) {
        triplets += (int64_t)training[NS_FIRST_PREDICATE_COUNT + p];
        scarce += training[NS_FIRST_PREDICATE_COUNT + p] < ENOUGH_EXAMPLES;
    }
    if (triplets < ENOUGH_TRIPLETS || scarce == predicates)
        fprintf(out,
                "Too little data to learn rules: training has %s, and %d of the %d predicates have "
                "under %d. Rules take thousands.\n",
                ns_plural(triplets, "triplet").text, scarce, predicates, ENOUGH_EXAMPLES);
    if (held == 0)
        fputs("No rule was tested or ranked: validation has no relation between entities that were "
              "given or detected.\n",
              out);
    else if (held < ENOUGH_VALIDATION)
        fprintf(out,
                "Too little data to rank rules: validation has %s, where it takes %d. Good rules "
                "may be dropped, and chance ones kept.\n",
                ns_plural(held, "triplet").text, ENOUGH_VALIDATION);
    if (steps < ENOUGH_STEPS)
        fprintf(out,
                "Too few steps to learn rules: %s, where it takes %d. Raise train.epochs, or lower "
                "train.batch.\n",
                ns_plural(steps, "step").text, ENOUGH_STEPS);
}

char *ns_training_advice(const ns_scene_model *model)
{
    ns_text_builder text;
    FILE *out = ns_text_begin(&text);
    float *training = model->training ? ns_model_get(model, model->training) : NULL;
    if (training && training[NS_TRAINED_STEPS] > 0 && model->templates > 0)
        advise(out, training, model->sizes.predicates);
    free(training);
    return ns_text_end(&text);
}

void ns_json_advice(ns_json *json, const char *advice)
{
    ns_json_array(json, "warnings");
    for (const char *at = advice; at && *at; at += strcspn(at, "\n") + 1) {
        char *line = ns_format("%.*s", (int)strcspn(at, "\n"), at);
        ns_json_text(json, NULL, line);
        free(line);
    }
    ns_json_end_array(json);
}
