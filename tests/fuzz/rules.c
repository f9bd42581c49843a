/* NeuroRule's text files, and the tests of nesy report. The first byte picks one. */
#include "neurorule/open_vocabulary.h"
#include "neurorule/rules/rule_text.h"
#include "neurorule/rules/written_rules.h"
#include "report/criterion.h"
#include "tests/fuzz/folder.h"

static const char *const classes[] = {"watch", "traffic light", "caf\xc3\xa9"};
static const char *const predicates[] = {"next to", "watch", "on"};
static const ns_scene_vocabulary vocabulary = {.classes = {3, classes},
                                               .predicates = {3, predicates}};

/* A rule that was read is printed as text that reads back the same. */
static void read_rules(const uint8_t *data, size_t size)
{
    ns_rule_list written, again;
    ns_new_predicates fresh = {.policy = NS_NEW_SKIPPED};
    ns_error err;
    ns_status status =
        ns_written_rules_read(&written, fuzz_file(data, size), &vocabulary, &fresh, &err);
    ns_text_list_free(&fresh.names);
    if (status != NS_OK)
        return;
    for (const ns_rule *rule = written.rules; rule < written.rules + written.count; rule++) {
        char *text = ns_rule_text(rule, &vocabulary);
        FUZZ_REQUIRE(ns_written_rules_read(&again, fuzz_file(text, strlen(text)), &vocabulary, NULL,
                                           &err) == NS_OK);
        FUZZ_REQUIRE(again.count == 1 && ns_rule_compare(rule, again.rules) == 0);
        ns_rule_list_free(&again);
        free(text);
    }
    ns_rule_list_free(&written);
}

static void read_open_vocabulary(const uint8_t *data, size_t size)
{
    ns_config *config = ns_config_new();
    ns_config_declare(config, ns_open_keys);
    fuzz_put_parts((const char *const[]){"names.json", "split.txt", NULL}, data, size);
    fuzz_set_file(config, "open.embeddings", "names.json");
    fuzz_set_file(config, "open.split", "split.txt");
    ns_open_vocabulary_settings settings;
    ns_open_vocabulary open = {0};
    ns_error err;
    if (ns_open_vocabulary_settings_read(&settings, config, &err) == NS_OK)
        ns_open_vocabulary_read(&open, settings, &vocabulary, &err);
    ns_open_vocabulary_free(&open);
    ns_config_free(config);
}

static void read_criterion(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    ns_criterion criterion = {0};
    ns_criterion_parse(&criterion, text, &(ns_error){""});
    ns_criterion_free(&criterion);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > 0)
        (*data == 'o'   ? read_open_vocabulary
         : *data == 'c' ? read_criterion
                        : read_rules)(data + 1, size - 1);
    return 0;
}
