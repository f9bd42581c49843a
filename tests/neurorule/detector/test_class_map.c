#include "neurorule/detector/class_map.h"

#include <string.h>

#include "tests/support/test.h"

enum { LABELS = 8 };
static const char *const labels[LABELS] = {"N/A",   "airplane", "traffic light", "couch",
                                           "zebra", "tv",       "Cat",           "zebra"};
static const char *const classes[] = {"plane",   "airplane", "Traffic_Light", "sofa", "screen",
                                      "monitor", "cat",      "Cat",           "a, b"};

static ns_status map_with(int32_t *map, const char *aliases, ns_error *err)
{
    return ns_map_labels(map, (ns_names){LABELS, labels}, (ns_names){NS_COUNT(classes), classes},
                         aliases ? test_file("aliases.csv", aliases, strlen(aliases)) : "", err);
}

TEST(the_exact_name_goes_before_other_spellings_and_those_before_synonyms)
{
    ns_error err;
    int32_t map[LABELS], expected[] = {NS_UNUSED_LABEL, 1, 2, 3, NS_UNMAPPED, 5, 7, NS_UNMAPPED};
    ASSERT_OK(map_with(map, NULL, &err));
    CU_ASSERT(memcmp(map, expected, sizeof map) == 0);
}

TEST(aliases_override_names_and_drop_labels_however_the_file_was_saved)
{
    static const char *const files[] = {
        "detector,run\nairplane,plane\ncouch,\nzebra,\"a, b\"\n",
        "\xef\xbb\xbfMy aliases\r\n\r\nRun;Note;Detector\r\nPlane ;;Airplane\r\n;;\r\n;no;couch\r\n"
        "a, b;;zebra\r\na, b;twice;zebra"};
    int32_t map[LABELS], expected[] = {NS_UNUSED_LABEL, 0, 2, NS_UNWANTED, 8, 5, 7, 8};
    for (int i = 0; i < NS_COUNT(files); i++) {
        ns_error err;
        ASSERT_OK(map_with(map, files[i], &err));
        CU_ASSERT(memcmp(map, expected, sizeof map) == 0);
    }
}

TEST(a_faulty_alias_is_refused_with_its_row)
{
    static const char *const cases[][2] = {
        {"detector,run\ncouch,soffa\n",
         "row 2: the run has no class \"soffa\"; did you mean \"sofa"},
        {"detector,run\ncoach,sofa\n", "row 2: the detector has no label \"coach\"; did you mean"},
        {"detector,run\nsofa,couch\n", "are the columns swapped?"},
        {"detector,run\ntv,screen\nTV,monitor\n", "row 3: row 2 gives \"TV\" another class"},
        {"detector,run\n,sofa\n", "row 2: the column detector is empty"},
        {"detector,class\ncouch,sofa\n", "has no column run"},
        {"couch,sofa\n", "found no header with the column detector"}};
    for (int i = 0; i < NS_COUNT(cases); i++) {
        ns_error err;
        int32_t map[LABELS];
        ASSERT_REFUSED(map_with(map, cases[i][0], &err), cases[i][1]);
    }
}
