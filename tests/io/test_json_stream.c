#include "core/text.h"
#include "io/json_stream.h"
#include "tests/support/scene_files.h"

static void show(FILE *out, const ns_json_value *value)
{
    fprintf(out, "%s%s", value->key ? value->key : "", value->key ? "=" : "");
    if (value->type >= NS_JSON_ARRAY) {
        fprintf(out, "%d(", value->count);
        NS_JSON_EACH(child, value)
        show(out, child);
        fputs(") ", out);
    } else if (value->type == NS_JSON_TEXT) {
        fprintf(out, "%s ", value->text);
    } else {
        fprintf(out, "%g ", value->number);
    }
}

static ns_status visit(void *out, const ns_json_value *record, int64_t index, ns_error *err)
{
    fprintf(out, "%d:", (int)index);
    show(out, record);
    return ns_json_member(record, "stop") ? ns_fail(err, NS_BAD_INPUT, "stopped") : NS_OK;
}

static const ns_json_section sections[] = {{"b", NS_JSON_OBJECT, true, visit},
                                           {"c", NS_JSON_ARRAY, false, visit},
                                           {"a", NS_JSON_ARRAY, false, visit},
                                           {0}};

/* What the visitor saw, followed by any message. */
static bool gives(bool by_sections, const char *json, const char *words)
{
    ns_text_builder builder;
    ns_error err;
    FILE *out = ns_text_begin(&builder);
    const char *path = test_json("f", json);
    ns_status status = by_sections ? ns_json_sections(path, sections, out, &err)
                                   : ns_json_rows(path, visit, out, &err);
    fputs(status == NS_OK ? "end" : err.message, out);
    char *text = ns_text_end(&builder);
    bool found = strstr(text, words);
    if (!found)
        printf("\nexpected \"%s\", got: %s\n", words, text);
    free(text);
    return found;
}

TEST(rows_come_from_an_array_or_from_lines)
{
    const char *seen = "0:2(a=3(1 -2.5 1e+20 ) b=x\xc3\xa9 ) 1:1(c=1 ) end";
    CU_ASSERT(gives(
        false, "[{'a': [1, -2.5, 100000000000000000000], 'b': 'x\\u00e9'}, {'c': true}]", seen));
    CU_ASSERT(gives(false,
                    "\xef\xbb\xbf{'a': [1.0, -25e-1, 1e20], 'b': 'x\xc3\xa9'}\r\n\r\n{'c': true}",
                    seen));
    CU_ASSERT(gives(false, "[{'stop': null}, {'stop': 1}, 5]", "1:1(stop=1 ) stopped"));
}

TEST(sections_come_in_the_order_asked_wherever_chunks_end)
{
    const char *rest = "'a': [1, [2]], 'other': {'a': 0}, 'c': null, 'b': {'k': 'v'}}";
    for (int padding = (1 << 18) - 70; padding < (1 << 18);
         padding += 1 + (padding < (1 << 18) - 12))
        CU_ASSERT(gives(true, test_format("\xef\xbb\xbf{%*s%s", padding, "", rest),
                        "0:k=v 0:1 1:1(2 ) end"));
    CU_ASSERT(gives(true, "{'a': []}", "\"b\" is missing"));
    CU_ASSERT(gives(true, "{'b': {}, 'b': {}}", "\"b\" appears twice"));
    CU_ASSERT(gives(true, "{'b': []}", "\"b\" is an array; expected an object"));
    CU_ASSERT(ns_json_has_section(test_json("f", "{'x': {'y': 1}, 'b': []}"), "b"));
    CU_ASSERT(!ns_json_has_section(test_path("f"), "y"));
}

TEST(broken_json_is_refused_with_its_place)
{
    CU_ASSERT(gives(false, "", "f: the file is empty"));
    CU_ASSERT(gives(false, "[1,\n 2,\n]", "f:3:1: not valid JSON"));
    CU_ASSERT(gives(false, "['caf\xe9']", "invalid bytes in UTF8"));
    CU_ASSERT(gives(false, "7 ", "holds a number"));
    CU_ASSERT(gives(true, "{'b': {}} {}", "not valid JSON"));
    CU_ASSERT(gives(false, memset(HOST(char, 101), '[', 100), "nested more than 64 deep"));
    const char *whole = "[{'a': [1, true, 'text']}, 12]";
    for (int kept = 1; whole[kept]; kept++)
        CU_ASSERT(gives(false, test_format("%.*s", kept, whole), "cut off"));
    ns_error err;
    ASSERT_REFUSED(ns_json_rows(test_file("f", "\xff\xfe[\0]\0", 6), visit, NULL, &err),
                   "save it as UTF-8");
    ASSERT_REFUSED(ns_json_rows(test_path("."), visit, NULL, &err), "Is a directory");
}
