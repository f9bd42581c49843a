#include <string.h>

#include "io/csv.h"
#include "io/fields.h"
#include "tests/support/test.h"

static ns_status read_json(ns_fields *fields, const char *text, ns_error *err)
{
    return ns_fields_read_json(fields, test_file("a.json", text, strlen(text)), err);
}

TEST(json_fields_have_dotted_keys_and_matrices)
{
    ns_fields fields;
    ns_error err;
    ASSERT_OK(read_json(&fields,
                        "\xef\xbb\xbf{\"a\": {\"b\": 7.0, \"host\": \"\xff\"}, \"m\": [[1, 2], [3, "
                        "4]], \"ragged\": [[1], [2, 3]]}",
                        &err));
    CU_ASSERT_STRING_EQUAL(ns_field_text(&fields, "a.b"), "7.0");
    CU_ASSERT_STRING_EQUAL(ns_field_text(&fields, "a.host"), "\xff");
    const ns_field *m = ns_field_find(&fields, "m");
    CU_ASSERT(m->rows == 2 && m->columns == 2 && m->matrix[2] == 3);
    CU_ASSERT_EQUAL(ns_field_find(&fields, "ragged")->rows, 0);
    ns_fields_free(&fields);
    ASSERT_REFUSED(read_json(&fields, "\n[1]", &err), "a.json:2: expected an object");
    ASSERT_REFUSED(read_json(&fields, "{\"a\": 1,\n", &err), "a.json:2: cut off");
}

TEST(only_the_last_row_of_a_log_may_be_short)
{
    static const char log[] = "step,loss,rate\n1,2\n3,4";
    static const char *const names[] = {"step", "loss"};
    ns_csv *csv;
    const char *const *cells;
    bool cut_off;
    ns_error err;
    ASSERT_OK(ns_csv_open(&csv, test_file("log.csv", log, strlen(log)), names, 2, &err));
    ASSERT_OK(ns_csv_next(csv, &cells, &err));
    ASSERT_REFUSED(ns_csv_check_width(csv, &cut_off, &err), "row 2 has 2 columns, the header 3");
    ASSERT_OK(ns_csv_next(csv, &cells, &err));
    ASSERT_OK(ns_csv_check_width(csv, &cut_off, &err));
    CU_ASSERT(cut_off);
    ns_csv_close(csv);
}

TEST(csv_cells_come_back_from_their_quotes)
{
    const char *names[] = {"a", "b"}, *const * cells, *awkward = "say \"x\",\r\nthen\t\"\"";
    FILE *out = fopen(test_path("cells.csv"), "w");
    fputs("a,b\r \n ", out);
    ns_csv_put_quoted(out, awkward);
    fputs("\t,\r\n\"\",z\n\"1\"2,3", out);
    fclose(out);
    ns_csv *csv;
    ns_error err;
    ASSERT_OK(ns_csv_open(&csv, test_path("cells.csv"), names, 2, &err));
    ASSERT_OK(ns_csv_next(csv, &cells, &err));
    CU_ASSERT(ns_csv_row(csv) == 3 && strcmp(cells[0], awkward) == 0 && !*cells[1]);
    ASSERT_OK(ns_csv_next(csv, &cells, &err));
    CU_ASSERT(ns_csv_row(csv) == 4 && !*cells[0] && strcmp(cells[1], "z") == 0);
    ASSERT_REFUSED(ns_csv_next(csv, &cells, &err), "row 5: a stray quotation mark");
    ns_csv_close(csv);
}
