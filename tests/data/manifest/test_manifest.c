#include <sys/stat.h>
#include <unistd.h>

#include "logic/labels.h"
#include "tests/support/image_files.h"

static const char clean[] = "example,image,label,x1,y1,x2,y2,digit\n"
                            "7,5.png,5,,,,,2\n"
                            "b,d ir/é.png,3,1,0,4,3,\n"
                            "7,6.png,5,,,,,3\n"
                            "b,5.png,3,,,,,2\n";

static void write_images(void)
{
    test_numbered_pngs(10);
    mkdir(test_path("d ir"), 0777);
    uint8_t ramp[24];
    for (int at = 0; at < 24; at++)
        ramp[at] = (uint8_t)(100 + at);
    test_png("d ir/é.png", ramp, 4, 6, 1);
}

static ns_status load(test_data *data, const char *text, const char *assignments, ns_error *err)
{
    test_text("train.csv", text);
    return test_load_data(data, assignments, ns_comm_solo(), err);
}

static bool label_is(const test_data *data, int64_t example, const char *expected)
{
    const int32_t *labels = data->dataset.splits[NS_TRAIN].labels;
    char *text =
        ns_label_text(&data->knowledge, labels + example * data->knowledge.diagram.label_size, 0);
    bool same = strcmp(text, expected) == 0;
    free(text);
    return same;
}

TEST(rows_become_examples_and_each_image_is_kept_once)
{
    test_data data = {0};
    ns_error err;
    write_images();
    ASSERT_OK(load(&data, clean, "", &err));
    const ns_split *train = &data.dataset.splits[NS_TRAIN];
    CU_ASSERT_FATAL(train->examples == 2 && train->images.count == 3 && train->places == 4);
    CU_ASSERT(label_is(&data, 0, "5") && label_is(&data, 1, "3") && !train->given);
    CU_ASSERT(memcmp(train->image_of, (int32_t[]){0, 1, 2, 0}, 16) == 0);
    CU_ASSERT(memcmp(train->place, (int32_t[]){0, 2, 1}, 12) == 0);
    CU_ASSERT(memcmp(data.dataset.truth[NS_TRAIN], (int32_t[]){2, 3, NS_UNKNOWN}, 12) == 0);
    CU_ASSERT(test_shade(&train->images, 1) == 6 && test_shade(&train->images, 2) == 101);
    CU_ASSERT_STRING_EQUAL(train->origins[2].image, "d ir/é.png");
    CU_ASSERT(memcmp(train->origins[2].box, (int32_t[]){1, 0, 4, 3}, 16) == 0);
    CU_ASSERT(data.dataset.splits[NS_TEST].examples == 0 && train->images.has_digest);
    ASSERT_OK(load(&data, test_edit(clean, "digit", "note"),
                   "data.ood2_file=@/train.csv data.overlap=keep", &err));
    CU_ASSERT(!data.dataset.truth[NS_TRAIN] && data.dataset.splits[NS_OOD2].examples == 2);
    test_data_free(&data);
}

TEST(csv_as_people_save_it_reads_like_the_clean_file)
{
    static const char *const forms[] = {
        "\xef\xbb\xbfsep=;\r\nExample ; IMAGE;Label;X1;Y1;X2;Y2;Digit;\r\n7,0;5.png;5;;;;;2;\r\n"
        ";;;;;;;;\r\nb;\"d ir\\é.png\";3;1,2;0;3,9;3;;\r\n7;6.png;;;;;;3;\r\nb;5.png;;;;;;2;",
        "My \"digits\", image by image\n\n"
        "note\tdigit\ty2\tx2\ty1\tx1\tlabel\timage\texample\n"
        "\"two\nlines\"\t2.0\t\t\t\t\t\t./5.png\t7.0\n"
        "a, b\t\t3.0\t4.0\t0.0\t1.0\t3.0\td ir/é.png\tb\n\n"
        "\t3\t\t\t\t\t5\t 6.png\xc2\xa0\t7\n"
        "\t\t\t\t\t\t3\td ir/../5.png\tb\n",
        "# example,image,label,x_1,y 1,x2,y2,digit,Digit\r7, \"5.png\" ,5,,,,,2,4\r"
        "b,d ir/é.png,3,1,0,4,3\r# example,image,label,x_1,y 1,x2,y2,digit,Digit\r"
        "7,6.png,5,,,,,3\rb,5.png\r",
    };
    test_data data = {0};
    ns_error err;
    write_images();
    ASSERT_OK(load(&data, clean, "", &err));
    uint64_t expected = test_data_hash(&data);
    for (int i = 0; i < NS_COUNT(forms); i++) {
        ASSERT_OK(load(&data, forms[i], "", &err));
        CU_ASSERT_EQUAL(test_data_hash(&data), expected);
    }
    test_data_free(&data);
}

TEST(a_faulty_manifest_names_its_row_and_cause)
{
    static const test_fault faults[] = {
        {"label", "sum", "row 1: the header has no column label: example,image,sum"},
        {"example", "id", "has no column example"},
        {"y2", "height", "has no column y2"},
        {"digit", "image", "columns 2 and 8 are both called image"},
        {"example,image,label,x1,y1,x2,y2,digit\n", "", "found no header with the column image"},
        {"7,6.png,5", "\n\n7,6.png,4", "row 6: label is \"4\", but row 2 makes it \"5\""},
        {"7,6.png,5", "7,6.png,five", "row 4: "},
        {"7,6.png", "c,6.png", "row 2: example 7 has 1 row, but the knowledge takes 2 objects"},
        {"b,5.png", "7,5.png", "row 5: example 7 has 3 rows"},
        {"7,6.png", ",6.png", "row 4: example is empty"},
        {"6.png", "", "row 4: image is empty"},
        {"6.png", "60.png", "60.png: No such file"},
        {"6.png", "d ir", "row 4: "},
        {"6.png", "train.csv", "not a PNG, JPEG, TIFF or WebP"},
        {"6.png", "6,1.png", "row 4: 9 cells, but the header has 8"},
        {"6.png", "\"6.png", "row 4: a quotation mark is never closed"},
        {"6.png", "6\".png", "row 4: a stray quotation mark"},
        {"é", "\xe9", "not UTF-8 text, in line 3"},
        {",3\nb", ",9\nb", "row 4: digit is"},
        {"3,,,,,2", "3,,,,,1", "row 5: digit is 1, but an earlier row makes it 2"},
        {"1,0,4,3", "1,0,,3", "row 3: x2 is \"\""},
        {"1,0,4,3", "4,0,2,3", "row 3: the box [4, 0, 2, 3] is empty"},
        {"1,0,4,3", "1,0,9,3", "row 3: the box [1, 0, 9, 3] reaches outside"},
        {"1,0,4,3", "6,0,7,3", "reaches outside"},
        {"1,0,4,3", "0.1,0.2,0.9,0.8", "fractions of the picture"},
        {"1,0,4,3", "1,0,\"1,024\",3", "thousands or decimals"},
        {"b,5.png", "c,1.png\nc,2.png\nb,5.png", "row 5: no row of example c gives its label"},
        {"b,5.png", "c,1.png\nc,2.png,9\nb,5.png",
         "row 6: example c has the label \"9\", which no"},
    };
    test_data data = {0};
    ns_error err;
    write_images();
    for (int i = 0; i < NS_COUNT(faults); i++)
        ASSERT_REFUSED(
            load(&data, test_edit(clean, faults[i].old, faults[i].replacement), "", &err),
            faults[i].words);
    ASSERT_REFUSED(load(&data, "example,image,label\n,,\n", "", &err), "no rows below its header");
    ASSERT_REFUSED(load(&data, test_format("%s%*s", clean, 2 << 20, "x"), "", &err), "1 MiB");
    CU_ASSERT_EQUAL(truncate(test_path("train.csv"), (1 << 30) + 1), 0);
    ASSERT_REFUSED(test_load_data(&data, "", ns_comm_solo(), &err), "larger than the limit");
    test_data_free(&data);
}

TEST(a_box_under_other_titles_is_read_or_refused)
{
    static const char *const corners[] = {"xmin,ymin,xmax,ymax",
                                          "X_min,Y_min,X_max,Y_max",
                                          "left,top,right,bottom",
                                          "bbox_x1,bbox_y1,bbox_x2,bbox_y2",
                                          "xtl,ytl,xbr,ybr",
                                          "left,upper,right,lower",
                                          "x1 (px),y1 (px),x2 (px),y2 (px)",
                                          "Box minX,Box minY,Box maxX,Box maxY"};
    static const char *const others[] = {"x,y,w,h",
                                         "tl_x,tl_y,br_x,br_y",
                                         "col_min,row_min,col_max,row_max",
                                         "BX,BY,Width,Height",
                                         "top_left_x,top_left_y,bottom_right_x,bottom_right_y",
                                         "left,top,width,height",
                                         "x_center,y_center,width,height",
                                         "xmin,ymin,w,h",
                                         "bbox-0,bbox-1,bbox-2,bbox-3",
                                         "x0,y0,x1,y1"};
    test_data data = {0};
    ns_error err;
    write_images();
    const char *keep = "data.overlap=keep";
    ASSERT_OK(load(&data, clean, keep, &err));
    uint64_t expected = test_data_hash(&data);
    for (int i = 0; i < NS_COUNT(corners); i++) {
        ASSERT_OK(load(&data, test_edit(clean, "x1,y1,x2,y2", corners[i]), keep, &err));
        CU_ASSERT_EQUAL(test_data_hash(&data), expected);
    }
    for (int i = 0; i < NS_COUNT(others); i++)
        ASSERT_REFUSED(load(&data, test_edit(clean, "x1,y1,x2,y2", others[i]), keep, &err),
                       "x1, y1, x2, y2");
    ASSERT_OK(load(&data, test_edit(clean, "x1,y1,x2,y2", "width,height,box_id,left"), keep, &err));
    CU_ASSERT_EQUAL(data.dataset.splits[NS_TRAIN].origins[2].box[2], 0);
    const char *cells =
        "example,image,label,crop,sex,index,category,day\na,1.png,1,wheat\na,2.png,1,3\n";
    ASSERT_OK(load(&data, cells, keep, &err));
    ASSERT_REFUSED(load(&data, test_edit(cells, ",3", ",\"[0, 0, 3.5, 2]\""), keep, &err),
                   "row 3: the column crop looks like");
    ASSERT_REFUSED(
        load(&data, "example,image,label,x1,y1,x2,y2\na,1.png,1,0,0,1.0,1.0\na,2.png,1,0,0,1,1\n",
             keep, &err),
        "in fractions");
    test_data_free(&data);
}

TEST(a_misspelt_column_that_training_would_miss_is_refused)
{
    test_data data = {0};
    ns_error err;
    write_images();
    test_text("labels.csv", "image,digit,color\n5.png,1,0\n");
    ASSERT_REFUSED(
        load(&data, clean, "knowledge.concepts.colour=2 data.concept_labels=@/labels.csv", &err),
        "labels.csv: row 1: nothing reads the column color; did you mean colour?");
    ASSERT_REFUSED(load(&data, test_edit(clean, "digit", "largest"),
                        "knowledge.extra_labels.larges=digit[0]", &err),
                   "did you mean larges?");
    test_data_free(&data);
}

TEST(long_labels_that_a_spreadsheet_has_rounded_are_refused)
{
    test_data data = {0};
    ns_error err;
    write_images();
    const char *text = "example,image,label\n";
    for (int example = 0; example < 6; example++)
        text = test_format("%s%d,1.png,1010101010101010\n%d,0.png,\n", text, example, example);
    const char *sums =
        "data.overlap=keep knowledge.label=digits(digit,digit,digit,digit,digit,digit,digit,digit)";
    ASSERT_REFUSED(load(&data, text, sums, &err),
                   "row 12: the label is 1010101010101010, and all 6");
    ASSERT_OK(load(&data, test_edit(text, "1010101010101010", "1212121212121212"), sums, &err));
    test_data_free(&data);
}

TEST(settings_that_cannot_be_obeyed_are_refused)
{
    static const char *const cases[][2] = {
        {"data.train=", "data.train: is missing"},
        {"data.test=@/absent.csv", "absent.csv: no such file"},
        {"data.format=mnist", "data.train: needs data.format = \"manifest\""},
        {"data.size=[1,2,3]", "expected [height, width]"},
        {"data.channels=2", "expected 1 for grey"},
        {"data.validation= data.test_share=0.5", "none is left for training"},
        {"data.cache=@/train.csv/cache", "name a folder that you can write to"},
        {"knowledge.concepts.image=2", "the column image has a meaning of its own"},
        {"knowledge.concepts.x1=2", "a box needs the column x1"},
    };
    test_data data = {0};
    ns_error err;
    write_images();
    for (int i = 0; i < NS_COUNT(cases); i++)
        ASSERT_REFUSED(load(&data, clean, cases[i][0], &err), cases[i][1]);
    ASSERT_OK(load(&data, "example,image,label,x1\na,1.png,0,1\na,2.png,0,0\n",
                   "knowledge.concepts.x1=2", &err));
    CU_ASSERT(memcmp(data.dataset.truth[NS_TRAIN], (int32_t[]){-1, 1, -1, 0}, 16) == 0);
    test_data_free(&data);
}

enum { EXAMPLES = 200 };

/* Example i shows pixel i of a strip twice. The label of every tenth cannot be satisfied. */
static ns_status load_strip(test_data *data, uint64_t order, const char *assignments,
                            int split_of[EXAMPLES], ns_error *err)
{
    uint8_t strip[EXAMPLES];
    int32_t rows[2 * EXAMPLES];
    ns_permutation(rows, NS_COUNT(rows), order);
    char *text = HOST(char, 100 * EXAMPLES),
         *end = stpcpy(text, "example,image,label,x1,y1,x2,y2\n");
    for (int row = 0; row < NS_COUNT(rows); row++) {
        int i = rows[row] / 2;
        end += sprintf(end, "%d,strip.png,%d,%d,0,%d,1\n", i, i % 10 ? 4 : 99, i, i + 1);
        strip[i] = (uint8_t)i;
        split_of[i] = NS_UNKNOWN;
    }
    test_png("strip.png", strip, 1, EXAMPLES, 1);
    NS_TRY(load(data, text,
                test_format("data.validation= data.skip_unsatisfiable=true %s", assignments), err));
    for (int id = 0; id < NS_SPLITS; id++) {
        const ns_split *split = &data->dataset.splits[id];
        for (int64_t example = 0; example < split->examples; example++)
            split_of[test_shade(&split->images, split->image_of[2 * example])] = id;
    }
    return NS_OK;
}

TEST(the_held_out_examples_depend_on_neither_seed_nor_row_order)
{
    test_data data = {0};
    ns_error err;
    int first[EXAMPLES], second[EXAMPLES];
    const ns_split *splits = data.dataset.splits;
    ASSERT_OK(load_strip(&data, 1, "data.test_share=0.3 seed=1", first, &err));
    ASSERT_OK(load_strip(&data, 2, "data.test_share=0.3 seed=2", second, &err));
    CU_ASSERT(memcmp(first, second, sizeof first) == 0);
    CU_ASSERT(labs(splits[NS_TEST].examples - 54) < 18 &&
              labs(splits[NS_VALIDATION].examples - 18) < 12);
    CU_ASSERT(splits[0].examples + splits[1].examples + splits[2].examples == 180 &&
              splits[0].dropped[NS_UNSATISFIABLE] + splits[1].dropped[NS_UNSATISFIABLE] +
                      splits[2].dropped[NS_UNSATISFIABLE] ==
                  20);
    ASSERT_OK(load_strip(&data, 3, "", second, &err));
    for (int i = 0; i < EXAMPLES; i++)
        CU_ASSERT_EQUAL(second[i], first[i] == NS_TEST ? NS_TRAIN : first[i]);
    ASSERT_OK(load_strip(&data, 4, "data.test_share=1e-9", second, &err));
    CU_ASSERT_EQUAL(splits[NS_TEST].examples, 1);
    test_data_free(&data);
}

static ns_status load_labels(test_data *data, const char *labels, const char *assignments,
                             ns_error *err)
{
    test_text("d ir/labels.csv", labels);
    (void)!symlink("d ir", test_path("link"));
    return load(data, clean, test_format("data.concept_labels=@/link/labels.csv %s", assignments),
                err);
}

TEST(concept_labels_reach_training_images_and_never_test_images)
{
    test_data data = {0};
    ns_error err;
    write_images();
    test_text("validation.csv", "example,image,label,digit\nv,1.png,1,0\nv,2.png,1,1\n");
    test_text("test.csv", "example,image,label\nt,3.png,1\nt,5.png,1\n");
    const char *splits = "data.validation=@/validation.csv data.test=@/test.csv";
    ASSERT_OK(load_labels(&data,
                          "image,x1,y1,x2,y2,digit\n5.png,,,,,4\n6.png,,,,,\n3.png,,,,,\n"
                          "é.png,1,0,4,3,1\n../9.png,,,,,0\n2.png,,,,,3\n",
                          splits, &err));
    const ns_split *train = &data.dataset.splits[NS_TRAIN];
    CU_ASSERT_FATAL(train->images.count == 5 && train->examples == 2);
    CU_ASSERT(memcmp(train->given, (int32_t[]){4, -1, 1, 0, 3}, 20) == 0);
    CU_ASSERT(memcmp(data.dataset.truth[NS_TRAIN], (int32_t[]){2, 3, -1, -1, 1}, 20) == 0);
    CU_ASSERT(test_shade(&train->images, 3) == 9 && test_shade(&train->images, 4) == 2);
    CU_ASSERT(train->place[3] == NS_UNKNOWN && strcmp(train->origins[3].image, "../9.png") == 0);
    ASSERT_OK(load_labels(&data, "image,digit\n5.png,\n", "", &err));
    CU_ASSERT_PTR_NULL(train->given);

    static const char *const faults[][2] = {
        {"image,digit\n3.png,1\n", "labels.csv: row 2: 3.png belongs to the test split"},
        {"image,digit\n../3.png,1\n", "belongs to the test split"},
        {"image,digit\n5.png,1\n../5.png,2\n", "row 3: digit is 2, but an earlier row makes it 1"},
        {"image,digit\né.png,1\n", "only boxes of é.png"},
        {"image,digit\n9.png,1\n", "labels.csv: row 2: "},
        {"image,number\n5.png,1\n", "has no column digit"},
    };
    for (int i = 0; i < NS_COUNT(faults); i++)
        ASSERT_REFUSED(load_labels(&data, faults[i][0], splits, &err), faults[i][1]);
    test_data_free(&data);
}

TEST(concept_labels_name_idx_images_by_their_numbers)
{
    test_data data = {0};
    ns_error err;
    write_images();
    const char *mnist = "data.format=mnist data.train= data.validation=";
    const ns_split *train = &data.dataset.splits[NS_TRAIN], *validation = train + NS_VALIDATION;
    ASSERT_OK(load_labels(&data, "image,digit\n", mnist, &err));
    int64_t count = train->images.count;
    int32_t place = validation->place[1], truth = data.dataset.truth[NS_VALIDATION][1];
    uint8_t *pixels = memcpy(HOST(uint8_t, 784), validation->images.pixels + 784, 784);
    ASSERT_OK(load_labels(&data, test_format("image,digit\n%d,4\n%d.0,3\n", train->place[7], place),
                          mnist, &err));
    CU_ASSERT_FATAL(train->images.count == count + 1);
    CU_ASSERT(train->given[7] == 4 && train->given[8] == NS_UNKNOWN && train->given[count] == 3);
    CU_ASSERT(train->place[count] == place && data.dataset.truth[NS_TRAIN][count] == truth);
    CU_ASSERT(memcmp(train->images.pixels + count * 784, pixels, 784) == 0);
    CU_ASSERT_EQUAL(validation->dropped[NS_COPIED_IMAGES], 1);
    for (int64_t image = 0; image < validation->images.count; image++)
        CU_ASSERT_NOT_EQUAL(validation->place[image], place);
    ASSERT_REFUSED(load_labels(&data, "image,digit\n4000,1\n", mnist, &err), "0 to 3999");
    test_data_free(&data);
}
