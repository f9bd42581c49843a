#include <sys/stat.h>

#include "core/file.h"
#include "tests/support/test.h"

static const ns_key keys[] = {
    {"seed", NS_KEY_INT, "1", .high = 1e15},
    {"train.rate", NS_KEY_REAL, "0.5", .high = 10},
    {"train.kind", NS_KEY_CHOICE, "sgd", .choices = "sgd, adam, adamw"},
    {"train.fast", NS_KEY_BOOL, .default_value = "false"},
    {"data.dir", NS_KEY_PATH, .default_value = ""},
    {"data.note", NS_KEY_TEXT, .default_value = ""},
    {"data.sizes", NS_KEY_LIST, "[1]", .high = 99},
    {"data.pairs", NS_KEY_TABLE, "()", .high = 99},
    {"data.deep.concepts", NS_KEY_NAMED, "{}", .low = 2, .high = 99},
    {"data.note_file", NS_KEY_PATH, "", .fills = "data.note"},
    {"data.rules", NS_KEY_NAMED_TEXT, .default_value = "{}"},
    {0},
};

static ns_config *config;
static ns_error err;

static ns_status load(const char *text)
{
    ns_config_free(config);
    config = ns_config_new();
    ns_config_declare(config, keys);
    return ns_config_read(config, test_file("a.cfg", text, strlen(text)), &err);
}

TEST(numbers_mean_what_they_say_in_any_libconfig)
{
    ASSERT_OK(
        load("seed = 5000000000; train = { rate = 1; }; data = { sizes = [010, 2.0, 0x10,]; };"));
    CU_ASSERT_EQUAL(ns_config_int(config, "seed"), 5000000000);
    CU_ASSERT_EQUAL(ns_config_real(config, "train.rate"), 1.0);
    const ns_int_table *sizes = ns_config_table(config, "data.sizes");
    CU_ASSERT(sizes->columns == 3 && sizes->values[0] == 10 && sizes->values[1] == 2 &&
              sizes->values[2] == 16);
    ASSERT_OK(load("seed = 7L; train = { rate = 1e-8; };"));
    CU_ASSERT(ns_config_int(config, "seed") == 7 && ns_config_real(config, "train.rate") == 1e-8);
}

TEST(a_file_from_a_windows_editor_loads)
{
    ASSERT_OK(
        load("\xef\xbb\xbfseed = 3;\r\n# caf\xc3\xa9 \"[\rdata = { note = \"[1,] 010\"; }; # end"));
    CU_ASSERT_EQUAL(ns_config_int(config, "seed"), 3);
    CU_ASSERT_STRING_EQUAL(ns_config_text(config, "data.note"), "[1,] 010");
    ASSERT_REFUSED(ns_config_read(config, test_file("wide.cfg", "\xff\xfes\0e\0", 6), &err),
                   "save it as UTF-8");
}

TEST(faults_name_the_line_and_the_cause)
{
    static const char *const cases[][2] = {
        {"\ntrain = { rat = 1; };", "a.cfg:2: unknown key train.rat; did you mean train.rate?"},
        {"trian = { kind = \"sgd\"; };", "did you mean train.kind?"},
        {"rate = 1;", "did you mean train.rate?"},
        {"seed = 2.7;", "a.cfg:1: seed: expected a whole number, found 2.7"},
        {"seed = \"3\";", "found text in quotes"},
        {"seed = 99999999999999999999;", "out of range"},
        {"train = { rate = 1e999; };", "out of range"},
        {"train = { fast = 1; };", "expected true or false"},
        {"train = { kind = \"ada\"; };", "\"ada\" is not one of sgd, adam, adamw"},
        {"train = 3;", "train: expected a group"},
        {"data = { pairs = ([1, 2], [3]); };", "entry 2 has 1 number, but entry 1 has 2"},
        {"data = { pairs = [1, 2]; };", "expected a list such as [1, 2]"},
        {"data = { deep = { concepts = { digit = 1; }; }; };", "digit: 1 is out of range"},
        {"data = { deep = { concepts = { c = [\"a\"]; }; }; };",
         "c: expected 2 to 99 names, found 1"},
        {"data = { deep = { concepts = { c = [\"a\", \"a\"]; }; }; };", "\"a\" is listed twice"},
        {"data = { deep = { concepts = { c = [1, 2]; }; }; };", "expected a name in quotes"},
        {"data = { deep = { concepts = { c = [\"a\", \"b \"]; }; }; };", "no space at either end"},
        {"data = { deep = { concepts = { c = [\"a\", \"caf\xe9\"]; }; }; };",
         "save the file as UTF-8"},
        {"data = { deep = { concepts = { c = \"a\"; }; }; };", "a whole number or a list of names"},
        {"data = { rules = { r = 1; }; };", "data.rules: r: expected text in quotes"},
        {"data = { note_file = \"gone\"; };", "gone: No such file"},
        {"data = { dir = \"data\\train\"; };", "a.cfg:1: data.dir: this path has a backslash"},
        {"data = { dir = \"C:\\Users\"; };", "write / between folders"},
        {"data = { dir = \"data\\\"; };", "or follows a backslash"},
        {"@include \"..\\base.cfg\"", "a.cfg:1: @include: this path has a backslash"},
        {"seed = 1;\nseed = 2;", "a.cfg:2: duplicate setting name"},
        {"\n\ntrain = { kind = sgd; };", "a.cfg:3: syntax error in: train = { kind = sgd; };"},
        {"train = {\n", "is a value or a closing bracket missing?"},
        {"data = { note = \"open; };", "quotation mark"},
        {"data = { note = \xe2\x80\x9cx\xe2\x80\x9d; };", "curly quote"},
        {"/* open", "never closed"},
        {"seed = ((((((((((((((((((((((((((((((((((1", "nested more than"},
        {"@include \"a.cfg\"", "does a file include itself?"},
        {"@include \".\"", "Is a directory"},
        {"\n@include \"b.cfg\"", "a.cfg:2: the included file"},
    };
    for (int i = 0; i < NS_COUNT(cases); i++)
        ASSERT_REFUSED(load(cases[i][0]), cases[i][1]);
}

TEST(includes_are_relative_to_their_file_and_can_be_overridden)
{
    mkdir(test_path("base"), 0777);
    const char base[] = "seed = 4; train = { rate = 2; }; data = { dir = \"pictures\"; };";
    test_file("base/b.cfg", base, strlen(base));
    test_file("kind.cfg", "kind = \"adam\";", 14);
    ASSERT_OK(load("@include \"base/b.cfg\"\ntrain = { rate = 3;\n@include \"kind.cfg\"\n};"));
    CU_ASSERT(ns_config_int(config, "seed") == 4 && ns_config_real(config, "train.rate") == 3);
    CU_ASSERT_EQUAL(ns_config_choice(config, "train.kind"), 1);
    CU_ASSERT_STRING_EQUAL(ns_config_text(config, "data.dir"), test_path("base/pictures"));
}

TEST(set_overrides_every_kind_of_key)
{
    ASSERT_OK(load("data = { deep = { concepts = { digit = 5; }; }; };"));
    const char *assignments[] = {"seed=12",
                                 "train.kind=adamw",
                                 "train.fast=true",
                                 "data.note=a=b; \"c\"",
                                 "data.dir=conf",
                                 "data.pairs=([1,2],[3,4])",
                                 "data.deep.concepts.digit=7",
                                 "data.deep.concepts.hue=3",
                                 "data.deep.concepts.hue=[\"red\", \"sky blue\"]",
                                 "data.rules.odd=x % 2",
                                 "train={rate=4;}"};
    for (int i = 0; i < NS_COUNT(assignments); i++)
        ASSERT_OK(ns_config_set(config, assignments[i], &err));
    CU_ASSERT(ns_config_int(config, "seed") == 12 && ns_config_bool(config, "train.fast"));
    CU_ASSERT(ns_config_choice(config, "train.kind") == 2 &&
              ns_config_real(config, "train.rate") == 4);
    CU_ASSERT_STRING_EQUAL(ns_config_text(config, "data.note"), "a=b; \"c\"");
    char *here = ns_absolute_path("conf");
    CU_ASSERT_STRING_EQUAL(ns_config_text(config, "data.dir"), here);
    free(here);
    CU_ASSERT_EQUAL(ns_config_table(config, "data.pairs")->values[3], 4);
    const ns_int_table *concepts = ns_config_table(config, "data.deep.concepts");
    CU_ASSERT(concepts->columns == 2 && concepts->values[0] == 7 && concepts->values[1] == 2);
    CU_ASSERT(!concepts->texts[0] && strcmp(concepts->texts[1][1], "sky blue") == 0);
    CU_ASSERT_STRING_EQUAL(ns_config_table(config, "data.rules")->texts[0][0], "x % 2");

    ASSERT_REFUSED(ns_config_set(config, "seed", &err), "expected KEY=VALUE");
    ASSERT_REFUSED(ns_config_set(config, "seed=ten", &err), "cannot read \"ten\"");
    ASSERT_REFUSED(ns_config_set(config, "seed=1; x=2", &err), "cannot read");
    ASSERT_REFUSED(ns_config_set(config, "sed=1", &err), "did you mean seed?");
    ASSERT_REFUSED(ns_config_set(config, "data.deep.concepts.a b=3", &err), "expected KEY=VALUE");
    ASSERT_REFUSED(ns_config_set(config, "data.deep.concepts.1x=3", &err), "not a name");
}

TEST(a_file_fills_its_key_and_takes_the_blame)
{
    const char *path = test_file("note.txt", "\xef\xbb\xbfone\r\ntwo", 11);
    ASSERT_OK(load("data = { note = \"old\"; note_file = \"note.txt\"; };"));
    CU_ASSERT_STRING_EQUAL(ns_config_text(config, "data.note"), "one\r\ntwo");
    CU_ASSERT_STRING_EQUAL(ns_config_text(config, "data.note_file"), "");
    ASSERT_REFUSED(ns_config_fail(config, "data.note", &err, "wrong"), path);
}

static bool any_key(const ns_key *key)
{
    return key->name != NULL;
}

static bool not_the_seed(const ns_key *key)
{
    return !ns_key_matches(key->name, "data.x seed");
}

TEST(a_written_config_reads_back_the_same)
{
    ASSERT_OK(
        load("seed = 5000000000; train = { rate = 1.0000000000000002e-8; };"
             "data = { note = \"a\\\"b\\\\c\\n\"; dir = \"x y\"; sizes = []; pairs = ([1, 2]);"
             "deep = { concepts = { digit = 5; eye-hue = [\"é\", \"\\\"\"]; }; }; rules = { r = "
             "\"a\r\n\tb\"; }; };"));
    FILE *file = fopen(test_path("out.cfg"), "w");
    ns_config_write(config, file);
    fclose(file);
    ns_config *again = ns_config_new_like(config);
    ASSERT_OK(ns_config_read(again, test_path("out.cfg"), &err));
    CU_ASSERT_PTR_NULL(ns_config_differences(config, again, any_key));
    CU_ASSERT_EQUAL(ns_config_real(again, "train.rate"), 1.0000000000000002e-8);

    ASSERT_OK(ns_config_set(again, "seed=2", &err));
    CU_ASSERT_PTR_NULL(ns_config_differences(config, again, not_the_seed));
    char *differences = ns_config_differences(config, again, any_key);
    CU_ASSERT_STRING_EQUAL(differences, "seed (5000000000L, now 2)");
    free(differences);
    ns_config_free(again);
}

TEST(a_copy_has_every_value_and_origin_and_changes_alone)
{
    ASSERT_OK(load("train = { rate = 0.1; };\ndata = { dir = \"d\"; pairs = ([1, 2], [3, 4]);"
                   "rules = { r = \"x\"; }; deep = { concepts = { a = 2; b = [\"p\", \"q\"]; c = "
                   "3; }; }; };"));
    ns_config *copy = ns_config_copy(config);
    for (const ns_key *key = keys; key->name; key++) {
        CU_ASSERT(ns_config_same(config, copy, key->name));
        CU_ASSERT_EQUAL(ns_config_is_set(config, key->name), ns_config_is_set(copy, key->name));
    }
    ASSERT_REFUSED(ns_config_fail(copy, "data.dir", &err, "no"), "a.cfg:2: data.dir: no");
    ASSERT_OK(ns_config_set(copy, "data.deep.concepts.d=4", &err));
    ASSERT_OK(ns_config_set(copy, "data.deep.concepts.b=5", &err));
    CU_ASSERT_EQUAL(ns_config_table(copy, "data.deep.concepts")->columns, 4);
    const ns_int_table *own = ns_config_table(config, "data.deep.concepts");
    CU_ASSERT(own->columns == 3 && strcmp(own->texts[1][1], "q") == 0);
    ns_config_free(copy);
}
