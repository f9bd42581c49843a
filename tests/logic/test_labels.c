#include "logic/labels.h"
#include "tests/support/worlds.h"

#define CONCEPTS                                                                                    \
    "concepts = { d = 10; hue = [\"red\", \"Écru, pale\", \"sky blue\", \"Red\"]; size = [\"1\", " \
    "\"2\"]; };"

/* A cell, and how it is written back; after a "!", the words of its refusal. */
typedef const char *const reading[2];

static void check_cells(const char *settings, const reading *cases)
{
    ns_error err;
    ns_knowledge k;
    ASSERT_OK(test_knowledge(&k, settings, &err));
    int32_t *label = HOST(int32_t, k.diagram.label_size);
    for (; (*cases)[0]; cases++) {
        ns_status status = ns_label_read(&k, 2, *cases, label, &(int){0}, &err);
        if ((*cases)[1][0] == '!') {
            ASSERT_REFUSED(status, (*cases)[1] + 1);
            continue;
        }
        ASSERT_OK(status);
        char *text = ns_label_text(&k, label, 0);
        CU_ASSERT_STRING_EQUAL(text, (*cases)[1]);
        free(text);
    }
    ns_knowledge_free(&k);
}

TEST(numbers_are_read_as_spreadsheets_save_them)
{
    check_cells(CONCEPTS "label = \"d[0] - d[1]\";",
                (reading[]){{"3", "3"},
                            {"-3.0", "-3"},
                            {"3,00", "3"},
                            {"+03", "3"},
                            {"1.200000e+01", "12"},
                            {"TRUE", "1"},
                            {"False", "0"},
                            {"3.5", "!label is \"3.5\"; expected a whole number"},
                            {"3,000", "!whole number"},
                            {"0x3", "!whole number"},
                            {"nan", "!whole number"},
                            {"", "!the label is empty"},
                            {"3000000000", "!more than 32 bits"},
                            {"1.23457E+08", "!a spreadsheet has rounded"},
                            {0}});
    check_cells(CONCEPTS "label = \"digits(d[0] / 5, d)\";",
                (reading[]){{"123", "123"},
                            {"0007.0", "7"},
                            {"0", "0"},
                            {"1234", "!label has 4 digits, but the formula gives 3"},
                            {"1.23457E+15", "!a spreadsheet has rounded"},
                            {"1,23457E+15", "!a spreadsheet has rounded"},
                            {"1,000", "!plain digits"},
                            {"1.000", "!plain digits"},
                            {"-1", "!plain digits"},
                            {"1 2", "!plain digits"},
                            {0}});
    check_cells(CONCEPTS "label = \"d[0] % 3\"; values = { label = 3; };",
                (reading[]){{"2", "2"}, {"3", "!expected 0 to 2"}, {0}});
}

TEST(names_are_read_in_any_case_unless_that_is_ambiguous)
{
    check_cells(CONCEPTS "label = \"hue[0]\";",
                (reading[]){{"Red", "Red"},
                            {"red", "red"},
                            {"SKY BLUE", "sky blue"},
                            {"écru, PALE", "Écru, pale"},
                            {"2.0", "sky blue"},
                            {"RED", "!could be \"red\" or \"Red\""},
                            {"skyblue", "!none of its 4 names; did you mean \"sky blue\"?"},
                            {"4", "!none of"},
                            {0}});
    check_cells(CONCEPTS "label = \"size[0]\";",
                (reading[]){{"1", "1"}, {"1.0", "1"}, {"0", "!none of its 2 names"}, {0}});
}

TEST(vectors_are_read_with_or_without_brackets)
{
    check_cells(CONCEPTS "label = \"[d[0], hue[1]]\";",
                (reading[]){{"[1, red]", "[1, red]"},
                            {"1  0", "[1, red]"},
                            {"(1.0,'sky blue',)", "[1, sky blue]"},
                            {"[1. 1.]", "[1; Écru, pale]"},
                            {"[1; Écru, pale]", "[1; Écru, pale]"},
                            {"1", "!with 1 part; the formula gives 2"},
                            {"1 0 0", "!with 3 parts"},
                            {"[x, red]", "!part 1 of label is \"x\""},
                            {0}});
}

TEST(a_name_takes_its_number_from_what_it_meets)
{
    ns_error err;
    ns_knowledge k;
    ASSERT_OK(test_knowledge(&k,
                             "objects = 1; concepts = { in = [\"none\", \"hat\"]; }; values = { "
                             "label = [\"hat\", \"other\", \"none\"]; };"
                             "label = \"if in[0] == none then none else hat\";",
                             &err));
    int32_t label, value;
    CU_ASSERT(ns_knowledge_label(&k, (int32_t[]){0}, &label) && label == 2);
    CU_ASSERT(ns_knowledge_label(&k, (int32_t[]){1}, &label) && label == 0);
    CU_ASSERT(ns_knowledge_is_function(&k));
    ASSERT_OK(ns_value_read(&k.vocabulary, 0, "HAT", &value, &err));
    CU_ASSERT_STRING_EQUAL(ns_value_name(&k.vocabulary, 0, value).text, "hat");
    ns_knowledge_free(&k);
}

TEST(a_further_column_may_be_a_relation_and_blank)
{
    ns_error err;
    ns_knowledge k;
    ASSERT_OK(test_knowledge(
        &k,
        "objects = 3; fewest_objects = 2; concepts = { d = 3; }; label = \"let total = sum(d); "
        "total\";"
        "extra_labels = { shows = \"shows in d and total > 0\"; }; values = { shows = 3; };",
        &err));
    CU_ASSERT(ns_label_columns(&k) == 2 && strcmp(ns_label_column_name(&k, 1), "shows") == 0);
    static const struct {
        const char *cells[2];
        int objects, worlds;
    } cases[] = {{{"2", ""}, 2, 3},
                 {{"2", ""}, 3, 6},
                 {{"2", "0"}, 2, 2},
                 {{"2", "1"}, 3, 3},
                 {{"0", "0"}, 2, 0}};
    int32_t label[3];
    int column;
    float log_q[9] = {0}, *below = HOST(float, k.diagram.nodes);
    for (int i = 0; i < NS_COUNT(cases); i++) {
        ASSERT_OK(ns_label_read(&k, cases[i].objects, cases[i].cells, label, &column, &err));
        CU_ASSERT_EQUAL(lroundf(expf(ns_diagram_log_mass(&k.diagram, log_q, label, below))),
                        cases[i].worlds);
        int32_t predicted[NS_COUNT(label)];
        memcpy(predicted, label, sizeof label);
        CU_ASSERT_EQUAL(ns_label_predict(&k, log_q, predicted) &&
                            !memcmp(predicted, label, k.formula.label_size * sizeof *label),
                        cases[i].cells[0][0] == '0');
        char *text = ns_label_text(&k, label, 1);
        CU_ASSERT_STRING_EQUAL(text, cases[i].cells[1]);
        free(text);
    }
    ASSERT_REFUSED(ns_label_read(&k, 2, (const char *[]){"2", "3"}, label, &column, &err),
                   "shows is \"3\"");
    CU_ASSERT_EQUAL(column, 1);
    ASSERT_REFUSED(ns_label_read(&k, 1, cases[0].cells, label, &column, &err),
                   "has 1 object, but knowledge.fewest_objects is 2");
    ASSERT_REFUSED(ns_label_read(&k, 4, cases[0].cells, label, &column, &err),
                   "has 4 objects, but knowledge.objects is 3");
    ns_knowledge_free(&k);
}
