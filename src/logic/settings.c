/* Knowledge as a config describes it. */
#include "logic/knowledge.h"

#include <string.h>

#include "core/memory.h"

#define MAX_CONCEPTS 64
#define MAX_COLUMNS 16

const ns_key ns_knowledge_keys[] = {
    {"knowledge.objects", NS_KEY_INT, "2", .low = 1, .high = 1000},
    {"knowledge.fewest_objects", NS_KEY_INT, "0", .high = 1000},
    {"knowledge.concepts", NS_KEY_NAMED, NULL, .low = 2, .high = 256},
    {"knowledge.label", NS_KEY_TEXT, .default_value = NULL},
    {"knowledge.file", NS_KEY_PATH, "", .fills = "knowledge.label"},
    {"knowledge.extra_labels", NS_KEY_NAMED_TEXT, .default_value = "{}"},
    {"knowledge.values", NS_KEY_NAMED, "{}", .low = 2, .high = 256},
    {0},
};

static ns_status read_vocabulary(const ns_config *config, ns_vocabulary *vocabulary, ns_error *err)
{
    const ns_int_table *concepts = ns_config_table(config, "knowledge.concepts");
    if (concepts->columns == 0)
        return ns_config_fail(
            config, "knowledge.concepts", err,
            "expected a concept and its number of values, such as { digit = 10; }");
    if (concepts->columns > MAX_CONCEPTS)
        return ns_config_fail(config, "knowledge.concepts", err,
                              "%d concepts are past the limit of %d", concepts->columns,
                              MAX_CONCEPTS);
    int most = (int)ns_config_int(config, "knowledge.objects");
    int fewest = (int)ns_config_int(config, "knowledge.fewest_objects");
    if (fewest > most)
        return ns_config_fail(config, "knowledge.fewest_objects", err,
                              "%d is more than knowledge.objects, which is the most (%d)", fewest,
                              most);
    *vocabulary = (ns_vocabulary){most,
                                  concepts->columns,
                                  concepts->names,
                                  concepts->values,
                                  .optional_objects = fewest ? most - fewest : 0,
                                  .value_names = concepts->texts};
    return NS_OK;
}

/* Each column of a manifest needs a name of its own, in any case. */
static bool is_taken(const char *name, const ns_vocabulary *vocabulary, const ns_label_rule *rules,
                     int count)
{
    static const char *const fixed[] = {"example", "image", "row", "x1", "y1", "x2", "y2"};
    bool taken = false;
    for (int i = 0; i < NS_COUNT(fixed); i++)
        taken |= strcasecmp(name, fixed[i]) == 0;
    for (int i = 0; i < vocabulary->concepts; i++)
        taken |= strcasecmp(name, vocabulary->names[i]) == 0;
    for (int i = 0; i < count; i++)
        taken |= strcasecmp(name, rules[i].values.owner) == 0;
    return taken;
}

static ns_status read_rules(const ns_config *config, const ns_vocabulary *vocabulary,
                            ns_label_rule rules[MAX_COLUMNS], int *count, ns_error *err)
{
    const ns_int_table *extra = ns_config_table(config, "knowledge.extra_labels");
    if (extra->columns >= MAX_COLUMNS)
        return ns_config_fail(config, "knowledge.extra_labels", err,
                              "%d labels are past the limit of %d", extra->columns,
                              MAX_COLUMNS - 1);
    rules[0] = (ns_label_rule){ns_config_text(config, "knowledge.label"), {.owner = "label"}};
    *count = 1;
    for (int i = 0; i < extra->columns; i++) {
        if (is_taken(extra->names[i], vocabulary, rules, *count))
            return ns_config_fail(config, "knowledge.extra_labels", err,
                                  "%s is already the name of a concept or column", extra->names[i]);
        rules[(*count)++] = (ns_label_rule){extra->texts[i][0], {.owner = extra->names[i]}};
    }
    const ns_int_table *values = ns_config_table(config, "knowledge.values");
    for (int i = 0; i < values->columns; i++) {
        ns_suggestion suggestion = {.word = values->names[i]};
        int column = 0;
        for (; column < *count && strcmp(rules[column].values.owner, suggestion.word) != 0;
             column++)
            ns_suggest(&suggestion, rules[column].values.owner);
        if (column == *count)
            return ns_config_fail(config, "knowledge.values", err,
                                  "%s is no label column; did you mean %s?", suggestion.word,
                                  suggestion.nearest);
        rules[column].values = (ns_domain){values->names[i], values->values[i], values->texts[i]};
    }
    return NS_OK;
}

ns_status ns_knowledge_from_config(ns_knowledge *knowledge, const ns_config *config, ns_error *err)
{
    *knowledge = (ns_knowledge){0};
    ns_vocabulary vocabulary;
    ns_label_rule rules[MAX_COLUMNS];
    int count, column;
    NS_TRY(read_vocabulary(config, &vocabulary, err));
    NS_TRY(read_rules(config, &vocabulary, rules, &count, err));
    if (ns_knowledge_build(knowledge, vocabulary, rules, count, &column, err) == NS_OK)
        return NS_OK;
    if (column == 0)
        return ns_config_blame(config, "knowledge.label", err);
    return ns_config_fail(config, "knowledge.extra_labels", err, "%s: %s",
                          rules[column].values.owner, err->message);
}
