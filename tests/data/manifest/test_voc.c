#include <sys/stat.h>
#include <unistd.h>

#include "data/images/inputs.h"
#include "io/voc.h"
#include "tests/support/image_files.h"

#define BOX(x1, y1, x2, y2)                                                          \
    "<bndbox><xmin>" #x1 "</xmin><ymin>" #y1 "</ymin><xmax>" #x2 "</xmax><ymax>" #y2 \
    "</ymax></bndbox>"

static const char clean[] =
    "<annotation><filename>other.png</filename>\n"
    "<size><width>6</width><height>4</height></size>\n"
    "<object><name>2</name>" BOX(
        2, 1, 4, 3) "</object>\n"
                    "<object>" BOX(4, 2, 6, 4) "\n"
                                               "<part><name>4</name>" BOX(
                                                   1, 1, 1, 1) "</part>\n"
                                                               "<name>3</name></object>\n"
                                                               "</annotation>\n";

#define VOC                                                                           \
    "data.format=voc data.train=@/voc data.validation=@/voc data.name_concept=digit " \
    "data.overlap=keep "

static void write_image(const char *name)
{
    uint8_t ramp[24];
    for (int at = 0; at < 24; at++)
        ramp[at] = (uint8_t)(100 + at);
    test_png(name, ramp, 4, 6, 1);
}

static void make_folders(const char *const *names)
{
    for (; *names; names++)
        mkdir(test_path(*names), 0777);
}

TEST(a_file_is_an_example_and_its_boxes_are_the_objects)
{
    test_data data = {0};
    ns_error err;
    make_folders((const char *[]){"voc", NULL});
    write_image("voc/5 é.png");
    test_text("voc/5 é.xml", clean);
    test_text("voc/._5 é.xml", "what macOS leaves");
    test_text("voc/nothing.xml", "<annotation/>");
    ASSERT_OK(test_load_data(&data, VOC, ns_comm_solo(), &err));
    const ns_split *train = &data.dataset.splits[NS_TRAIN];
    CU_ASSERT_FATAL(train->examples == 1 && train->images.count == 2);
    CU_ASSERT(train->labels[0] == 5 && train->images.width == 3 && train->images.height == 3);
    CU_ASSERT(test_shade(&train->images, 0) == 101 && test_shade(&train->images, 1) == 109);
    CU_ASSERT(memcmp(data.dataset.truth[NS_TRAIN], (int32_t[]){2, 3}, 8) == 0 && !train->given);
    CU_ASSERT_STRING_EQUAL(train->origins[1].image, "5 é.png");

    test_text("known.csv", "image,x1,y1,x2,y2,digit\n5 é.png,3,1,6,4,1\n");
    ASSERT_OK(test_load_data(&data, VOC "data.name_concept= data.concept_labels=@/known.csv",
                             ns_comm_solo(), &err));
    CU_ASSERT(!data.dataset.truth[NS_TRAIN] && train->images.count == 2 && train->given[1] == 1);

    ns_inputs *inputs;
    ns_input_chunk chunk;
    ASSERT_OK(ns_inputs_open(&inputs, (const char *[]){test_path("voc/5 é.xml")}, 1,
                             &data.knowledge, &(ns_input_settings){.shape = train->images}, &err));
    ASSERT_OK(ns_inputs_next(inputs, &chunk, &err));
    CU_ASSERT(chunk.examples == 1 && chunk.objects[0] == 2 && test_shade(&chunk.images, 1) == 109);
    ns_inputs_free(inputs);
    test_data_free(&data);
}

TEST(labels_come_from_folders_or_codes_and_images_from_the_usual_places)
{
    test_data data = {0};
    ns_error err;
    make_folders((const char *[]){"voc", "voc/1", "voc/1/xml", "voc/08.sum",
                                  "voc/08.sum/Annotations", "voc/08.sum/JPEGImages", NULL});
    test_text("voc/1/xml/é1.xml", clean);
    write_image("voc/1/é1.PNG");
    test_text("voc/08.sum/Annotations/b2.XML", clean);
    write_image("voc/08.sum/JPEGImages/b2.png");
    const ns_split *train = &data.dataset.splits[NS_TRAIN];
#define NAMED VOC "knowledge.label=digit[0]%2 knowledge.values.label=[\"even\",\"odd\"] "
    ASSERT_OK(test_load_data(&data, NAMED "data.label_from=folder data.label_codes.even=08.sum",
                             ns_comm_solo(), &err));
    CU_ASSERT(train->examples == 2 && train->labels[0] == 0 && train->labels[1] == 1);
    ASSERT_OK(test_load_data(&data, NAMED "data.label_codes.even=é data.label_codes.odd=B",
                             ns_comm_solo(), &err));
    CU_ASSERT(train->examples == 2 && train->labels[0] == 1 && train->labels[1] == 0);
    ASSERT_REFUSED(test_load_data(&data, NAMED "data.label_codes.odd=B", ns_comm_solo(), &err),
                   "é1.xml: \"é\", its first letter, is no label");
    ASSERT_REFUSED(test_load_data(&data, NAMED "data.label_codes.even=b data.label_codes.odd=B",
                                  ns_comm_solo(), &err),
                   "even and odd both have the code");
    test_data_free(&data);
}

TEST(xml_as_tools_write_it_gives_the_same_boxes)
{
    static const char *const forms[][2] = {
        {"<annotation>",
         "\xef\xbb\xbf<?xml version=\"1.0\"?>\r\n<!-- x --><annotation verified=\"yes\">"},
        {"<annotation><filename>o",
         "<?xml version='1.0' encoding='ISO-8859-1'?><annotation><filename>\xf3"},
        {"<xmin>2<", "<xmin>\n  2.2 <"},
        {"<ymin>1<", "<ymin>0<"},
        {"<name>2<", "<name> <![CDATA[2]]> <"},
        {"<width>6</width>", "<width/>"}};
    for (int i = 0; i < NS_COUNT(forms); i++) {
        ns_voc voc;
        ns_error err;
        ASSERT_OK(ns_voc_read(&voc, test_text("a.xml", test_edit(clean, forms[i][0], forms[i][1])),
                              &err));
        CU_ASSERT_FATAL(voc.count == 2 && voc.height == 4);
        CU_ASSERT(memcmp(voc.objects[0].box, (int32_t[]){1, 0, 4, 3}, 16) == 0);
        CU_ASSERT(strcmp(voc.objects[0].name, "2") == 0 && strcmp(voc.objects[1].name, "3") == 0);
        ns_voc_free(&voc);
    }
}

TEST(faults_name_their_file_and_line)
{
    char *long_name = memset(HOST(char, 1002), 'x', 1001);
    const char *const cases[][3] = {
        {"</annotation>", "", "5.xml:8: bad XML: no element found"},
        {"<name>3</name>", "<name>3</nom>", "5.xml:6: bad XML: mismatched tag"},
        {"other", "\xf3ther",
         "5.xml:1: bad XML: not well-formed (invalid token); it must be UTF-8"},
        {"<annotation>", "<svg>", "5.xml:1: the root is <svg>"},
        {"<xmin>2<", "<xmin>two<", "5.xml:3: xmin is \"two\""},
        {"<xmin>2<", "<xmin>1e30<", "5.xml:3: xmin is 1e+30, far outside"},
        {"<xmin>2<", "<xmin>5<", "5.xml:3: the box is empty: xmin is 5 and xmax is 4"},
        {"<ymax>4</ymax>", "", "5.xml:4: the <object> has no <bndbox> with <ymax>"},
        {"<name>3", "<name>3</name><name>1", "5.xml:6: a second <name> in one <object>"},
        {BOX(2, 1, 4, 3), BOX(0.1, 0.2, 0.5, 0.9), "5.xml:3: the box seems to be in fractions"},
        {BOX(2, 1, 4, 3), BOX(4, 2, 6, 4), "5.xml:4: an earlier object with the same box"},
        {"<xmax>6<", "<xmax>60<", "5.xml:4: the box [3, 1, 60, 4] reaches outside"},
        {"<name>3", "<name>door", "5.xml:4: digit is \"door\""},
        {"<name>3", test_edit("<name>3", "3", long_name),
         "5.xml:6: <name> is longer than the limit"},
        {"<width>6", "<width>12", "5.xml: its <size> is 12 x 4, but"},
        {"</annotation>", "<object>" BOX(1, 1, 2, 2) "</object></annotation>",
         "5.xml:7: example 5.xml has 3 objects, but the knowledge takes 2"}};
    test_data data = {0};
    ns_error err;
    make_folders((const char *[]){"voc", NULL});
    ASSERT_REFUSED(test_load_data(&data, VOC, ns_comm_solo(), &err),
                   "holds no Pascal VOC annotation");
    write_image("voc/5.png");
    for (int i = 0; i < NS_COUNT(cases); i++) {
        test_text("voc/5.xml", test_edit(clean, cases[i][0], cases[i][1]));
        ASSERT_REFUSED(test_load_data(&data, VOC, ns_comm_solo(), &err), cases[i][2]);
    }
    test_text("voc/5.xml", clean);
    static const char *const settings[][2] = {
        {VOC "data.label_from=folder", "5.xml: is in no sub-folder"},
        {VOC "data.name_concept=hue", "data.name_concept: knowledge.concepts has no hue"},
        {VOC "knowledge.label=digit[0]", "5.xml:3: example 5.xml has the label \"5\", which no"},
        {VOC "data.train=@/none", "none: no such folder"},
        {VOC "data.train=", "the voc format needs a folder"}};
    for (int i = 0; i < NS_COUNT(settings); i++)
        ASSERT_REFUSED(test_load_data(&data, settings[i][0], ns_comm_solo(), &err), settings[i][1]);
    unlink(test_path("voc/5.png"));
    ASSERT_REFUSED(test_load_data(&data, VOC, ns_comm_solo(), &err),
                   "5.xml: found no PNG, JPEG, TIFF or WebP");
    test_data_free(&data);
}
