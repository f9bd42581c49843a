#include "grounding/output/dropped.h"

#include <string.h>

#include "core/log.h"
#include "core/memory.h"
#include "core/text.h"

static const struct {
    const char *field, *noun, *reason;
} causes[NS_DROP_CAUSES] = {
    [NS_UNSATISFIABLE] = {"unsatisfiable", "example", "whose label no assignment satisfies"},
    [NS_NONCONFORMING] = {"nonconforming", "example", "whose true concepts break the rules"},
    [NS_BAD_IMAGE] = {"bad_picture", "example", "with a bad picture"},
    [NS_WITHOUT_OBJECTS] = {"without_objects", "file", "without objects"},
    [NS_SPANS_SPLITS] = {"spans_splits", "example", "with pictures of two splits"},
    [NS_VALIDATION_LABELS] = {"validation_labels", "labelled picture", "that validation needs"},
    [NS_OVERLAPPING] = {"overlapping", "example", "with a picture that training has seen"},
    [NS_COPIED_IMAGES] = {"copied_pictures", "picture", "that training has seen"},
};

static bool is_from_training_file(const ns_dataset *dataset, const ns_split *split)
{
    return strcmp(split->file, dataset->splits[NS_TRAIN].file) == 0;
}

void ns_print_dropped(FILE *out, const ns_dataset *dataset)
{
    if (dataset->symbols > 0)
        fprintf(
            out,
            "training repeats only %s; these are symbols, which held-out examples may show too\n",
            ns_plural(dataset->symbols, "distinct vector").text);
    for (int id = 0; id < NS_SPLITS; id++) {
        const ns_split *split = &dataset->splits[id];
        for (int cause = 0; cause < NS_DROP_CAUSES; cause++) {
            const char *rest = cause < NS_OVERLAPPING ? ""
                               : split->examples == 0 ? "; too little is left to score"
                               : is_from_training_file(dataset, split)
                                   ? "; its figures are of pictures held out from training"
                                   : "; its figures are of the clean part";
            if (split->dropped[cause] > 0)
                fprintf(out, "%s: skipped %s %s%s\n", ns_split_names[id],
                        ns_plural(split->dropped[cause], causes[cause].noun).text,
                        causes[cause].reason, rest);
        }
        if (split->seen > 0)
            fprintf(out, "%s: data.overlap keeps %s %s\n", ns_split_names[id],
                    ns_plural(split->seen, "example").text, causes[NS_OVERLAPPING].reason);
    }
}

void ns_log_dropped(const ns_dataset *dataset)
{
    ns_text_builder lines;
    ns_print_dropped(ns_text_begin(&lines), dataset);
    if (*ns_text_end(&lines))
        ns_log("%.*s", (int)lines.size - 1, lines.text);
    free(lines.text);
}

void ns_dropped_json(ns_json *json, const ns_dataset *dataset)
{
    ns_json_int(json, "repeated_symbols", dataset->symbols);
    ns_json_object(json, "dropped");
    for (int id = 0; id < NS_SPLITS; id++) {
        const ns_split *split = &dataset->splits[id];
        int64_t all = split->examples;
        for (int cause = 0; cause < NS_DROP_CAUSES; cause++)
            all += split->dropped[cause];
        if (all == 0)
            continue;
        ns_json_object(json, ns_split_names[id]);
        for (int cause = 0; cause < NS_DROP_CAUSES; cause++)
            ns_json_int(json, causes[cause].field, split->dropped[cause]);
        ns_json_end_object(json);
    }
    ns_json_end_object(json);
}
