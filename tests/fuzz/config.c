/* A config file, and a --set assignment. What loads must read back the same once written. */
#include <sanitizer/lsan_interface.h>

#include "core/config.h"
#include "core/text.h"
#include "tests/fuzz/fuzz.h"

static const ns_key keys[] = {
    {"seed", NS_KEY_INT, "1", .high = 1e15},
    {"train.rate", NS_KEY_REAL, "0.5", .high = 10},
    {"train.kind", NS_KEY_CHOICE, "sgd", .choices = "sgd, adam"},
    {"train.fast", NS_KEY_BOOL, .default_value = "false"},
    {"note", NS_KEY_TEXT, .default_value = ""},
    {"sizes", NS_KEY_LIST, "[1]", .high = 99},
    {"pairs", NS_KEY_TABLE, "()", .high = 99},
    {"concepts", NS_KEY_NAMED, "{}", .low = 2, .high = 99},
    {"rules", NS_KEY_NAMED_TEXT, .default_value = "{}"},
    {0},
};

static bool any_key(const ns_key *key)
{
    return key->name != NULL;
}

/* libconfig loses the string that it has just read when it meets a syntax error. */
const char *__lsan_default_suppressions(void) // NOLINT(bugprone-reserved-identifier)
{
    return "leak:libconfig.so\n";
}

const char *__lsan_default_options(void) // NOLINT(bugprone-reserved-identifier)
{
    return "print_suppressions=0";
}

static void check_round_trip(const ns_config *config)
{
    ns_text_builder builder;
    ns_config_write(config, ns_text_begin(&builder));
    char *text = ns_text_end(&builder);
    ns_config *again = ns_config_new_like(config);
    ns_error err;
    FUZZ_REQUIRE(ns_config_read(again, fuzz_file(text, strlen(text)), &err) == NS_OK);
    FUZZ_REQUIRE(!ns_config_differences(config, again, any_key));
    ns_config_free(again);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* An include could name any file of this machine. */
    if (memmem(data, size, "include", 7))
        return 0;
    char *text = fuzz_text(data, size);
    for (int as_file = 0; as_file < 2; as_file++) {
        ns_config *config = ns_config_new();
        ns_config_declare(config, keys);
        ns_error err;
        if ((as_file ? ns_config_read(config, fuzz_file(data, size), &err)
                     : ns_config_set(config, text, &err)) == NS_OK)
            check_round_trip(config);
        ns_config_free(config);
    }
    free(text);
    return 0;
}
