/* Knowledge as a config describes it. */
#include "logic/knowledge.h"

const ns_key ns_knowledge_keys[] = {
    {"knowledge.objects", NS_KEY_INT, "2", .low = 1, .high = 1000},
    {"knowledge.concepts", NS_KEY_NAMED, NULL, .low = 2, .high = 256},
    {"knowledge.label", NS_KEY_TEXT, .fallback = NULL},
    {0},
};

ns_status ns_knowledge_from_config(ns_knowledge *knowledge, const ns_config *config, ns_error *err)
{
    const ns_int_table *concepts = ns_config_table(config, "knowledge.concepts");
    if (concepts->columns == 0)
        return ns_config_fail(
            config, "knowledge.concepts", err,
            "expected a concept and its number of values, such as { digit = 10; }");
    ns_vocabulary vocabulary = {(int)ns_config_int(config, "knowledge.objects"), concepts->columns,
                                concepts->names, .sizes = concepts->values};
    const char *text = ns_config_text(config, "knowledge.label");
    if (ns_knowledge_compile(knowledge, text, vocabulary, err) != NS_OK)
        return ns_config_blame(config, "knowledge.label", err);
    return NS_OK;
}
