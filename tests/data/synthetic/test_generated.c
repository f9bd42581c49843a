#include "data/images/export.h"
#include "data/synthetic/detector.h"
#include "data/synthetic/solids.h"
#include "grounding/config.h"
#include "io/images/resize.h"
#include "logic/labels.h"
#include "tests/support/image_files.h"

#define KAND "conf/kand-logic.cfg"
#define MATH "conf/objectmath.cfg"
#define FACADES "conf/monumai-generated.cfg"
#define FEW "data.validation_examples=2 data.test_examples=2 data.train= "

/* As test_load_data, from a shipped config. */
static ns_status load(test_data *data, const char *path, const char *assignments, ns_error *err)
{
    test_data_free(data);
    data->config = ns_grounding_config();
    NS_TRY(ns_config_read(data->config, path, err));
    NS_TRY(ns_config_set(data->config, "threads=1", err));
    size_t size = strlen(assignments) + 1;
    char *rest = memcpy(HOST(char, size), assignments, size);
    for (char *one; (one = strsep(&rest, " ")) != NULL;) {
        if (*one)
            NS_TRY(ns_config_set(data->config,
                                 strchr(one, '@') ? test_edit(one, "@", test_path("")) : one, err));
    }
    NS_TRY(ns_knowledge_from_config(&data->knowledge, data->config, err));
    return ns_dataset_load(&data->dataset, data->config, &data->knowledge, ns_comm_solo(), err);
}

static int area(const int32_t box[4])
{
    return NS_MAX(0, box[2] - box[0]) * NS_MAX(0, box[3] - box[1]);
}

TEST(the_detector_finds_every_solid_in_its_place)
{
    double worst = 1;
    for (uint64_t key = 0; key < 300; key++) {
        ns_solid solids[NS_SOLIDS];
        for (int i = 0; i < NS_SOLIDS; i++)
            solids[i] = (ns_solid){test_between(0, 2), test_between(0, 2), test_between(0, 1)};
        int32_t truth[NS_SOLIDS][4], found[NS_SOLIDS][4];
        ns_image scene = ns_solids_render(solids, key, truth);
        int count = ns_detect_objects(&scene, found, NS_SOLIDS);
        free(scene.pixels);
        CU_ASSERT_FATAL(count == NS_SOLIDS);
        for (int i = 0; i < NS_SOLIDS; i++) {
            const int32_t *a = truth[i], *b = found[i];
            int both = area((int32_t[]){NS_MAX(a[0], b[0]), NS_MAX(a[1], b[1]), NS_MIN(a[2], b[2]),
                                        NS_MIN(a[3], b[3])});
            worst = fmin(worst, (double)both / (area(a) + area(b) - both));
        }
    }
    CU_ASSERT(worst > 0.8);
}

static void fill(const ns_image *scene, const int32_t box[4], const uint8_t colour[3])
{
    for (int64_t y = box[1]; y < box[3]; y++) {
        for (int64_t x = box[0]; x < box[2]; x++)
            memcpy(scene->pixels + (y * scene->width + x) * 3, colour, 3);
    }
}

TEST(the_detector_ignores_a_coloured_floor_its_shadows_and_specks)
{
    static const int32_t objects[][4] = {{0, 20, 7, 30}, {20, 2, 30, 9}};
    ns_image scene = {40, 30, 3, 1, .pixels = HOST(uint8_t, 40 * 30 * 3)};
    fill(&scene, (int32_t[]){0, 0, 40, 30}, (uint8_t[]){200, 160, 80});
    fill(&scene, (int32_t[]){10, 9, 30, 20}, (uint8_t[]){100, 80, 40});
    fill(&scene, (int32_t[]){34, 24, 37, 27}, (uint8_t[]){0, 0, 255});
    fill(&scene, objects[0], (uint8_t[]){128, 128, 128});
    fill(&scene, objects[1], (uint8_t[]){200, 30, 30});
    int32_t found[2][4];
    CU_ASSERT(ns_detect_objects(&scene, found, 1) == 2);
    CU_ASSERT(ns_detect_objects(&scene, found, 2) == 2 &&
              memcmp(found, objects, sizeof found) == 0);
}

/* A pixel's grey level, or how colourful it is, which shows a silhouette. */
static float feature(const uint8_t *rgb, bool silhouette)
{
    int spread = NS_MAX(rgb[0], NS_MAX(rgb[1], rgb[2])) - NS_MIN(rgb[0], NS_MIN(rgb[1], rgb[2]));
    return silhouette ? (float)NS_MIN(spread, 50) : (float)ns_luma(rgb);
}

/* The test accuracy for the first concept, by the nearest mean or the nearest training image. */
static double accuracy(const test_data *data, bool silhouette, bool by_means)
{
    const ns_image_set *train = &data->dataset.splits[NS_TRAIN].images;
    const ns_image_set *test = &data->dataset.splits[NS_TEST].images;
    int64_t size = ns_values_per_image(train) / 3, concepts = data->knowledge.vocabulary.concepts;
    int64_t count = by_means ? data->knowledge.vocabulary.sizes[0] : train->count, right = 0;
    float *models = HOST(float, count *size), *members = HOST(float, count);
    float *own = HOST(float, size);
    for (int64_t image = 0; image < train->count; image++) {
        int64_t to = by_means ? data->dataset.truth[NS_TRAIN][image * concepts] : image;
        members[to]++;
        for (int64_t at = 0; at < size; at++)
            models[to * size + at] +=
                (feature(train->pixels + (image * size + at) * 3, silhouette) -
                 models[to * size + at]) /
                members[to];
    }
    for (int64_t image = 0; image < test->count; image++) {
        for (int64_t at = 0; at < size; at++)
            own[at] = feature(test->pixels + (image * size + at) * 3, silhouette);
        float least = INFINITY;
        int64_t nearest = 0;
        for (int64_t model = 0; model < count; model++) {
            float distance = 0;
            for (int64_t at = 0; at < size; at++)
                distance +=
                    (own[at] - models[model * size + at]) * (own[at] - models[model * size + at]);
            nearest = distance < least ? model : nearest;
            least = NS_MIN(least, distance);
        }
        right += data->dataset.truth[NS_TEST][image * concepts] ==
                 (by_means ? nearest : data->dataset.truth[NS_TRAIN][nearest * concepts]);
    }
    return (double)right / (double)test->count;
}

TEST(shape_is_beyond_the_nearest_mean_but_like_images_share_it)
{
    static const struct {
        const char *path, *sizes;
        bool silhouette;
        double by_means; /* the most */
    } cases[] = {
        {KAND, FEW "data.size=[16] data.train_examples=130 data.test_examples=30", true, 0.7},
        {MATH, FEW "data.size=[16] data.train_examples=200 data.test_examples=70", true, 0.93},
        {FACADES, FEW "data.size=[16] data.train_examples=250 data.test_examples=60", false, 0.99}};
    test_data data = {0};
    ns_error err;
    for (int i = 0; i < NS_COUNT(cases); i++) {
        ASSERT_OK(load(&data, cases[i].path, cases[i].sizes, &err));
        CU_ASSERT(accuracy(&data, false, true) < cases[i].by_means);
        CU_ASSERT(accuracy(&data, cases[i].silhouette, false) > 0.97);
    }
    test_data_free(&data);
}

/* The channel that is strongest in the middle of an image. */
static int hue(const ns_image_set *images, int64_t image)
{
    const uint8_t *rgb = images->pixels + (size_t)image * ns_bytes_per_image(images) +
                         (size_t)(images->height / 2 * images->width + images->width / 2) * 3;
    return rgb[0] > NS_MAX(rgb[1], rgb[2]) ? 0 : rgb[1] > rgb[2] ? 1 : 2;
}

TEST(objectmath_crops_show_their_concepts_in_any_order_of_names)
{
    test_data data = {0};
    ns_error err;
    ASSERT_OK(load(&data, MATH,
                   FEW "data.train_examples=60 data.size=[5,7] "
                       "knowledge.concepts.colour=[\"blue\",\"red\",\"green\"]",
                   &err));
    const ns_split *train = &data.dataset.splits[NS_TRAIN];
    CU_ASSERT(train->images.count == 180 && train->images.width == 7 && !train->given);
    for (int64_t example = 0; example < train->examples; example++) {
        int sum = 0;
        for (int64_t image = 3 * example; image < 3 * example + 3; image++) {
            const int32_t *truth = data.dataset.truth[NS_TRAIN] + 2 * image;
            CU_ASSERT((hue(&train->images, image) + 1) % 3 == truth[1]);
            sum += (4 + truth[0]) * (1 + truth[1]);
        }
        CU_ASSERT(train->labels[example] == sum);
    }
    test_data_free(&data);
}

TEST(the_seed_alone_decides_the_data_and_no_split_repeats_another)
{
    static const char *const paths[] = {KAND, MATH, FACADES};
    test_data data = {0};
    ns_error err;
    for (int i = 0; i < NS_COUNT(paths); i++) {
        ASSERT_OK(load(&data, paths[i], FEW "data.train_examples=40", &err));
        uint64_t first = test_data_hash(&data);
        const ns_split *splits = data.dataset.splits;
        for (int id = NS_TRAIN; id <= NS_TEST; id++)
            CU_ASSERT(memcmp(splits[id].images.pixels, splits[(id + 1) % 3].images.pixels, 60) !=
                      0);
        ASSERT_OK(load(&data, paths[i], FEW "data.train_examples=40 threads=2", &err));
        CU_ASSERT(test_data_hash(&data) == first);
        ASSERT_OK(load(&data, paths[i], FEW "data.train_examples=40 seed=2", &err));
        CU_ASSERT(test_data_hash(&data) != first);
    }
    test_data_free(&data);
}

/* The training examples whose second label is wrong if the values are renamed so. */
static int refutations(const test_data *data, const int shapes[3], const int colours[3],
                       int *labelled)
{
    const ns_split *train = &data->dataset.splits[NS_TRAIN];
    int count = *labelled = 0;
    for (int64_t example = 0; example < train->examples; example++) {
        const int32_t *truth = data->dataset.truth[NS_TRAIN] + 18 * example;
        int32_t given = train->labels[2 * example + 1], below = 0;
        for (int slot = 0; slot < 18; slot += 2)
            below |= shapes[truth[slot]] < colours[truth[slot + 1]];
        *labelled += given != NS_BLANK_PART;
        count += given != NS_BLANK_PART && given != below;
    }
    return count;
}

TEST(kand_logic_is_balanced_and_ten_examples_refute_each_renaming_many_times)
{
    static const int orders[][3] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2},
                                    {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    test_data data = {0};
    ns_error err;
    ASSERT_OK(load(&data, KAND, FEW "data.train_examples=1000 data.size=[1]", &err));
    int positive = 0, labelled;
    for (int64_t example = 0; example < 1000; example++)
        positive += data.dataset.splits[NS_TRAIN].labels[2 * example];
    CU_ASSERT(positive == 500 && data.dataset.splits[NS_TEST].labels[1] == NS_BLANK_PART);
    CU_ASSERT(refutations(&data, orders[0], orders[0], &labelled) == 0 && labelled == 10);
    for (int p = 1; p < 36; p++)
        CU_ASSERT(refutations(&data, orders[p / 6], orders[p % 6], &labelled) >= 7);
    ASSERT_OK(load(&data, KAND, FEW "data.train_examples=100 data.random_extra_labels=true", &err));
    for (int64_t example = 0; example < 100; example++)
        CU_ASSERT((data.dataset.splits[NS_TRAIN].labels[2 * example + 1] == NS_BLANK_PART) ==
                  (example >= 10));
    ASSERT_OK(load(&data, KAND, FEW "data.train_examples=7", &err));
    CU_ASSERT(refutations(&data, orders[0], orders[0], &labelled) == 0 && labelled == 7);
    test_data_free(&data);
}

static bool labels_hold(const test_data *data, int64_t example)
{
    const ns_split *train = &data->dataset.splits[NS_TRAIN];
    const ns_diagram *diagram = &data->knowledge.diagram;
    int32_t *assignment = HOST(int32_t, diagram->slots);
    for (int slot = 0; slot < diagram->slots; slot++) {
        int32_t image = train->image_of[example * diagram->slots + slot];
        assignment[slot] = image == NS_PADDING ? 0 : data->dataset.truth[NS_TRAIN][image];
    }
    return ns_diagram_holds(diagram, assignment, train->labels + example * diagram->label_size);
}

TEST(random_facades_keep_the_rules_and_show_every_element)
{
    test_data data = {0};
    ns_error err;
    ASSERT_OK(load(&data, FACADES, FEW "data.train_examples=100 data.size=[2]", &err));
    const ns_split *train = &data.dataset.splits[NS_TRAIN];
    unsigned elements = 0, sizes = 0;
    for (int64_t example = 0; example < train->examples; example++) {
        CU_ASSERT(labels_hold(&data, example));
        sizes |= 1U << ns_label_objects(
                     &data.knowledge, train->labels + example * data.knowledge.diagram.label_size);
    }
    for (int64_t image = 0; image < train->images.count; image++)
        elements |= 1U << data.dataset.truth[NS_TRAIN][image];
    CU_ASSERT(elements == 0x7fff && (sizes & 0xff) == 0xfe);
    test_data_free(&data);
}

#define LISTS "data.train=@lists.csv data.validation=@lists.csv data.test_share=0 "

static const char lists[] = "image,style,fronton,serliana,arco-apuntado\n"
                            "a,renaissance,2,1,0\n"
                            "b,gothic,1,,1\n"
                            "c,Gothic,0,0,1.0\n";

TEST(element_lists_become_facades_and_those_that_break_the_rules_can_be_left_out)
{
    test_data data = {0};
    ns_error err;
    test_text("lists.csv", lists);
    ASSERT_OK(load(&data, FACADES, LISTS, &err));
    const ns_split *train = &data.dataset.splits[NS_TRAIN];
    const int32_t *truth = data.dataset.truth[NS_TRAIN];
    CU_ASSERT_FATAL(train->examples == 2 && train->images.count == 4 &&
                    train->dropped[NS_UNSATISFIABLE] == 0);
    CU_ASSERT(truth[0] + truth[1] + truth[2] == 10 + 10 + 12 && truth[3] == 3);
    CU_ASSERT(labels_hold(&data, 0) && labels_hold(&data, 1) && train->image_of[3] == NS_PADDING);
    ASSERT_OK(load(&data, FACADES, LISTS "data.skip_nonconforming=false", &err));
    CU_ASSERT(train->examples == 3 && !labels_hold(&data, 1));

    static const char *const faults[][3] = {
        {"2,1,0", "2,x,0", "row 2: serliana is \"x\""},
        {"2,1,0", "2,-1,0", "row 2: serliana is \"-1\"; expected a count"},
        {"2,1,0", "2,1e18,0", "row 2: more elements than knowledge.objects"},
        {"2,1,0", "0,0,0", "row 2: 0 elements, but the knowledge takes at least 1"},
        {"b,gothic", "a,gothic", "row 3: an earlier row has the image a"},
        {"b,gothic", "b,", "row 3: style is empty"},
        {"b,gothic", "b,gotic", "row 3: label is \"gotic\""},
        {"style", "period", "style"}};
    for (int i = 0; i < NS_COUNT(faults); i++) {
        test_text("lists.csv", test_edit(lists, faults[i][0], faults[i][1]));
        ASSERT_REFUSED(load(&data, FACADES, LISTS, &err), faults[i][2]);
    }
    test_text("lists.csv", "image,style,fronton\na,gothic,1\n");
    ASSERT_REFUSED(load(&data, FACADES, LISTS, &err), "every example break the rules");
    test_data_free(&data);
}

TEST(settings_that_do_not_fit_the_generator_are_refused)
{
    static const char *const cases[][3] = {
        {MATH, "knowledge.objects=4",
         "knowledge.objects: every example of the objectmath format has 3"},
        {MATH, "knowledge.fewest_objects=2", "knowledge.fewest_objects: every example"},
        {MATH, "knowledge.concepts.size=2",
         "size does not fit the objectmath format, which draws { shape = [\"cube\""},
        {MATH, "knowledge.concepts.texture=3", "texture does not fit"},
        {KAND, "knowledge.concepts.colour=[\"red\",\"green\"]", "colour does not fit"},
        {MATH, "data.train_examples=1e7", "data.train_examples: the pictures could take"},
        {MATH, "data.ood1=([0,1,2])", "data.ood1: needs data.format = \"mnist\""},
        {KAND, "data.train=a.csv", "data.train: needs data.format"},
        {FACADES, "data.train= data.test=a.csv", "data.test: needs data.train"},
        {FACADES, "knowledge.extra_labels.first=element[0]", "gives only one label"}};
    test_data data = {0};
    ns_error err;
    for (int i = 0; i < NS_COUNT(cases); i++)
        ASSERT_REFUSED(load(&data, cases[i][0], cases[i][1], &err), cases[i][2]);
    test_data_free(&data);
}

/* Counts the given values, all of which must be true. */
static void count_given(const test_data *data, int counts[2][5])
{
    const ns_split *train = &data->dataset.splits[NS_TRAIN];
    int concepts = data->knowledge.vocabulary.concepts;
    memset(counts, 0, 2 * sizeof *counts);
    for (int64_t at = 0; at < train->images.count * concepts; at++) {
        if (train->given[at] == NS_UNKNOWN)
            continue;
        CU_ASSERT_FATAL(train->given[at] == data->dataset.truth[NS_TRAIN][at]);
        counts[at % concepts][train->given[at]]++;
    }
}

TEST(training_gets_only_the_concepts_that_are_handed_over)
{
    test_data data = {0};
    ns_error err;
    int counts[2][5];
    const ns_split *train = &data.dataset.splits[NS_TRAIN];
    ASSERT_OK(load(&data, KAND, FEW "data.train_examples=9 data.labelled_per_value=2", &err));
    count_given(&data, counts);
    CU_ASSERT(memcmp(counts, (int[2][5]){{2, 2, 2}, {2, 2, 2}}, sizeof counts) == 0);
    ASSERT_OK(load(&data, "conf/mnadd-half.cfg", "data.labelled_per_value=1", &err));
    count_given(&data, counts);
    CU_ASSERT(memcmp(counts, (int[2][5]){{1, 1, 1, 1, 1}}, sizeof counts) == 0);

    test_text("known.csv", "image,colour\n80,blue\n");
    ASSERT_OK(
        load(&data, KAND,
             FEW "data.train_examples=9 data.concept_labels=@known.csv data.labelled_per_value=99",
             &err));
    CU_ASSERT(train->given[161] == 2 && train->given[160] == data.dataset.truth[NS_TRAIN][160]);
    ASSERT_REFUSED(
        load(&data, KAND, FEW "data.train_examples=8 data.concept_labels=@known.csv", &err),
        "row 2: image is \"80\"; expected a picture's number in the generated train split, 0 to "
        "71");

    test_numbered_pngs(2);
    test_text("train.csv", "example,image,label\na,0.png,1\na,1.png,1\n");
    ASSERT_REFUSED(test_load_data(&data, "data.labelled_per_value=1", ns_comm_solo(), &err),
                   "gives no true concepts");
    test_data_free(&data);
}

TEST(extra_combinations_add_one_training_example_each)
{
    test_data data = {0};
    ns_error err;
    ASSERT_OK(load(&data, "conf/mnadd-evenodd.cfg", "", &err));
    const ns_split *splits = data.dataset.splits, *train = &splits[NS_TRAIN];
    uint64_t validation = ns_image_set_hash(0, &splits[NS_VALIDATION].images);
    ASSERT_OK(load(&data, "conf/mnadd-evenodd-five.cfg", "", &err));
    CU_ASSERT_FATAL(train->examples == 6725 && splits[NS_VALIDATION].examples == 1920);
    CU_ASSERT(ns_image_set_hash(0, &splits[NS_VALIDATION].images) == validation);
    for (int64_t d = 0; d < 5; d++) {
        const int32_t *pair = train->image_of + 2 * (6720 + d),
                      *truth = data.dataset.truth[NS_TRAIN];
        CU_ASSERT(truth[pair[0]] == d && truth[pair[1]] == d + 5 &&
                  train->labels[6720 + d] == 2 * d + 5);
    }
    ASSERT_REFUSED(load(&data, "conf/mnadd-half.cfg", "data.extra_combinations=([0,5])", &err),
                   "data.extra_combinations: [0, 5] has a 5");
    test_data_free(&data);
}

TEST(exported_sheets_read_back_as_the_same_data)
{
    static const char *const cases[][2] = {
        {KAND, FEW "data.train_examples=12 data.size=[350,20]"},
        {FACADES, FEW "data.train_examples=20 data.size=[520,20]"}};
    for (int i = 0; i < NS_COUNT(cases); i++) {
        test_data data = {0}, copy = {0};
        ns_error err;
        ASSERT_OK(load(&data, cases[i][0], cases[i][1], &err));
        ASSERT_OK(
            ns_dataset_export(&data.dataset, data.config, &data.knowledge, test_path(""), &err));
        ASSERT_OK(load(&copy, cases[i][0],
                       test_edit(cases[i][1], "data.train= ",
                                 "data.format=manifest data.train=@train.csv data.cache=@cache "
                                 "data.validation=@validation.csv data.test=@test.csv "),
                       &err));
        for (int id = NS_TRAIN; id <= NS_TEST; id++) {
            const ns_split *a = &data.dataset.splits[id], *b = &copy.dataset.splits[id];
            size_t count = (size_t)a->images.count;
            CU_ASSERT_FATAL(a->examples == b->examples && a->images.count == b->images.count);
            CU_ASSERT(memcmp(a->images.pixels, b->images.pixels,
                             count * ns_bytes_per_image(&a->images)) == 0);
            CU_ASSERT(memcmp(a->labels, b->labels,
                             (size_t)a->examples * data.knowledge.diagram.label_size * 4) == 0);
            CU_ASSERT(memcmp(data.dataset.truth[id], copy.dataset.truth[id],
                             count * data.knowledge.vocabulary.concepts * 4) == 0);
        }
        test_data_free(&data);
        test_data_free(&copy);
    }
}
