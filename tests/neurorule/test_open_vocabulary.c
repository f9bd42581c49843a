#include <math.h>
#include <string.h>

#include "neurorule/open_vocabulary.h"
#include "neurorule/zero_shot_transfer.h"
#include "tests/support/test.h"

static const char *const classes[] = {"watch", "traffic light", "caf\xc3\xa9"};
static const char *const predicates[] = {"next to", "watch", "on"};
static const ns_scene_vocabulary vocabulary = {.classes = {3, classes},
                                               .predicates = {3, predicates}};

#define PREDICATES "\"predicates\": {\"on\": [0, 2], \"watch\": [-1, 0], \"next to\": [3, 4]}"
#define WITH_WATCH(vector)                                                            \
    "{" PREDICATES ", \"classes\": {\"caf\\u00e9\": [1e-30, 0], \"spare\": \"any\", " \
    "\"traffic light\": [0, -1e30], \"watch\": " vector "}}"
#define EMBEDDINGS WITH_WATCH("[4, 3]")

/* A NULL text leaves its key unset. */
static ns_status read_texts(ns_open_vocabulary *open, const char *embeddings, const char *split,
                            ns_error *err)
{
    ns_config *config = ns_config_new();
    ns_config_declare(config, ns_open_keys);
    if (embeddings)
        ns_config_set_text(config, "open.embeddings",
                           test_file("names.json", embeddings, strlen(embeddings)));
    if (split)
        ns_config_set_text(config, "open.split", test_file("split.txt", split, strlen(split)));
    ns_open_vocabulary_settings settings;
    *open = (ns_open_vocabulary){0};
    ns_status status = ns_open_vocabulary_settings_read(&settings, config, err);
    if (status == NS_OK)
        status = ns_open_vocabulary_read(open, settings, &vocabulary, err);
    ns_config_free(config);
    return status;
}

static bool refuses(const char *embeddings, const char *split, const char *words)
{
    ns_open_vocabulary open;
    ns_error err;
    bool refused = test_refused(read_texts(&open, embeddings, split, &err), &err, words);
    ns_open_vocabulary_free(&open);
    return refused;
}

TEST(the_vocabulary_is_closed_by_default)
{
    ns_open_vocabulary open;
    ns_error err;
    ASSERT_OK(read_texts(&open, NULL, NULL, &err));
    CU_ASSERT(open.size == 0 && !open.classes.vectors && !open.predicates.held_out);
    CU_ASSERT_PTR_NULL(ns_transfer_weights(&open.classes, 3, open.size));
}

TEST(vectors_go_by_kind_and_name_and_get_unit_length)
{
    ns_open_vocabulary open;
    ns_error err;
    ASSERT_OK(read_texts(&open, EMBEDDINGS, NULL, &err));
    CU_ASSERT_EQUAL_FATAL(open.size, 2);
    ASSERT_NEAR(open.classes.vectors, ((float[]){0.8f, 0.6f, 0, -1, 1, 0}), 6, 1e-7);
    ASSERT_NEAR(open.predicates.vectors, ((float[]){0.6f, 0.8f, -1, 0, 0, 1}), 6, 1e-7);
    CU_ASSERT(!open.classes.held_out && !open.predicates.held_out);
    ns_open_vocabulary_free(&open);
}

TEST(a_split_reads_as_people_save_it)
{
    ns_open_vocabulary open;
    ns_error err;
    ASSERT_OK(read_texts(&open, EMBEDDINGS,
                         "\xef\xbb\xbf# class: watch\r\n\r\n  Class : traffic light \r"
                         "predicate:\twatch\npredicate:watch",
                         &err));
    CU_ASSERT(open.classes.held_out &&
              memcmp(open.classes.held_out, (bool[]){false, true, false}, 3) == 0);
    CU_ASSERT(open.predicates.held_out &&
              memcmp(open.predicates.held_out, (bool[]){false, true, false}, 3) == 0);
    ns_open_vocabulary_free(&open);
}

TEST(a_bad_split_is_refused_with_line_and_cause)
{
    static const char *const cases[][2] = {
        {"\nclass: trafic light", ":2: unknown class \"trafic light\"; did you mean \"traffic li"},
        {"class: next to", "split.txt:1: \"next to\" is a predicate, not a class"},
        {"next to", ":1: expected \"class: NAME\" or \"predicate: NAME\", not: next to"},
        {"classes: watch", ":1: expected"},
        {"class: ", ":1: expected"},
        {"predicate: on\npredicate: watch\npredicate: next to", ":3: this holds out the last"},
        {"# nothing\n", "split.txt: holds out no name"},
        {"class: caf\xe9", "split.txt: not UTF-8"},
    };
    for (int i = 0; i < NS_COUNT(cases); i++)
        CU_ASSERT(refuses(EMBEDDINGS, cases[i][0], cases[i][1]));
    CU_ASSERT(refuses(NULL, "class: watch", "open.split: needs open.embeddings"));
}

TEST(bad_embeddings_are_refused_with_name_and_cause)
{
    static const char *const cases[][2] = {
        {WITH_WATCH("[1, 2, 3]"), "names.json: class \"watch\": has 3 numbers, but the vectors"},
        {WITH_WATCH("[]"), "has 0 numbers; expected 1 to 8192"},
        {WITH_WATCH("[[1, 2]]"), "is an array of arrays"},
        {WITH_WATCH("\"1 2\""), "is a string; expected an array"},
        {WITH_WATCH("[1, null]"), "element 2 is not a number"},
        {WITH_WATCH("[1e39, 1]"), "element 1 is too large"},
        {WITH_WATCH("[0, 0]"), "all zeros"},
        {WITH_WATCH("[1, 2], \"watch\": [1, 2]"), "\"watch\": appears twice"},
        {"{" PREDICATES "}", "\"classes\" is missing"},
        {"{" PREDICATES ", \"classes\": {\"cup\": [1, 0], \"Watch\": [1, 0]}}",
         "no vector for the class \"watch\" and 2 more; the nearest unused name there is "
         "\"Watch\""},
    };
    for (int i = 0; i < NS_COUNT(cases); i++)
        CU_ASSERT(refuses(cases[i][0], NULL, cases[i][1]));
}

TEST(a_held_out_name_borrows_from_the_seen_ones_by_cosine)
{
    float vectors[] = {0.8f, 0.6f, 1, 0, 0.6f, 0.8f, 1, 0};
    bool held_out[] = {false, true, false, true};
    float *shares = ns_transfer_weights(&(ns_open_names){vectors, held_out}, 4, 2);
    float most = 1 / (1 + expf(-2)), rest = 1 - most;
    const float expected[] = {1, 0, 0, 0, most, 0, rest, 0, 0, 0, 1, 0, most, 0, rest, 0};
    ASSERT_NEAR(shares, expected, 16, 1e-6);
    free(shares);
}
