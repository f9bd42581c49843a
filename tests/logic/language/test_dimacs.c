#include "tests/support/worlds.h"

static long models(const char *text, int variables, int *edges)
{
    ns_error err;
    ns_knowledge k;
    ASSERT_OK(test_compile(&k, text, variables, 2, &err));
    float log_count = ns_diagram_log_mass(&k.diagram, HOST(float, 2 * variables), (int32_t[]){1},
                                          HOST(float, k.diagram.nodes));
    *edges = k.diagram.edges;
    ns_knowledge_free(&k);
    return lroundf(expf(log_count));
}

TEST(clauses_are_read_as_solvers_and_people_write_them)
{
    static const char *const texts[] = {
        "p cnf 3 2\n1 -2 0\n3 0\n",
        "c made by hand\nc\n\np  cnf 3  2 \r\n 1\t-2 0\r\nc between\r\n3 0\r\n%\r\n0\r\n\r\n",
        "P CNF 3 2\r1\r-2 0 3",
        "p cnf 3 3\n1 1 -2 0\n3 0\n2 -2 0",
    };
    for (int i = 0; i < NS_COUNT(texts); i++)
        CU_ASSERT_EQUAL(models(texts[i], 3, &(int){0}), 3);
    CU_ASSERT_EQUAL(models("p cnf 3 0", 3, &(int){0}), 8);
    CU_ASSERT_EQUAL(models("p cnf 3 2\n1 0\n0\n", 3, &(int){0}), 0);
}

TEST(faults_name_their_line)
{
    static const char *const cases[][2] = {
        {"c no header\n1 2 0\n", "line 2, column 1: expected the DIMACS header"},
        {"p cnf 4 1\n1 0", "line 1, column 7: there are 4 variables, but an example has 3 objects"},
        {"p cnf x", "expected a number of variables from 1 to 10000, found \"x\""},
        {"p cnf 3\n1 0", "expected a number of clauses"},
        {"p cnf 3 1\n1 -4 0", "line 2, column 3: expected a literal from -3 to 3, found \"-4\""},
        {"p cnf 3 1\n1,2 0", "found \"1,2\""},
        {"p cnf 3 1\n1 0\n2 0", "line 3, column 1: the header announces 1 clause, but another"},
        {"p cnf 3 2000000000\n1 0", "but there are 1; is the file cut off"},
    };
    ns_error err;
    ns_knowledge k;
    for (int i = 0; i < NS_COUNT(cases); i++) {
        ASSERT_REFUSED(test_compile(&k, cases[i][0], 3, 2, &err), cases[i][1]);
        ns_knowledge_free(&k);
    }
    ASSERT_REFUSED(test_compile(&k, "p cnf 3 0", 3, 10, &err), "2 values, but d has 10");
    ns_knowledge_free(&k);
}

TEST(random_clauses_match_enumeration)
{
    enum { VARIABLES = 7, WORLDS = 1 << VARIABLES };
    for (int trial = 0; trial < 100; trial++) {
        int clauses = test_between(1, 15);
        bool fails[WORLDS] = {0};
        char text[1000], *end = text + sprintf(text, "p cnf %d %d\n", VARIABLES, clauses);
        for (int c = 0; c < clauses; c++) {
            int positive = 0, negative = 0;
            for (int k = test_between(1, 5); k > 0; k--) {
                int slot = test_between(0, VARIABLES - 1), negated = test_between(0, 1);
                *(negated ? &negative : &positive) |= 1 << slot;
                end += sprintf(end, "%d ", negated ? -slot - 1 : slot + 1);
            }
            end = stpcpy(end, "0\n");
            for (int world = 0; world < WORLDS; world++)
                fails[world] |= !(world & positive) && !(~world & negative);
        }
        ns_error err;
        ns_knowledge k;
        ASSERT_OK(test_compile(&k, text, VARIABLES, 2, &err));
        for (int world = 0; world < WORLDS; world++) {
            int32_t z[VARIABLES];
            test_decode_world(world, VARIABLES, 2, z);
            CU_ASSERT(ns_diagram_holds(&k.diagram, z, (int32_t[]){!fails[world]}));
        }
        ns_knowledge_free(&k);
    }
}

TEST(a_chain_is_found_however_its_variables_and_clauses_are_numbered)
{
    enum { LENGTH = 301 };
    char *text = HOST(char, 16 * LENGTH),
         *end = text + sprintf(text, "p cnf %d %d\n", LENGTH, LENGTH - 1);
    for (int c = 0; c < LENGTH - 1; c++) {
        int link = c * 127 % (LENGTH - 1);
        end += sprintf(end, "-%d %d 0\n", link * 113 % LENGTH + 1, (link + 1) * 113 % LENGTH + 1);
    }
    int edges;
    CU_ASSERT_EQUAL(models(text, LENGTH, &edges), LENGTH + 1);
    CU_ASSERT(edges < 10 * LENGTH);
}
