/* The mathematics of the proxies' encoders. */
#include "grounding/egp/encoders/object_crop.h"
#include "grounding/egp/encoders/simclr.h"
#include "grounding/egp/encoders/split_latent.h"
#include "tests/support/gradient.h"

enum { ROWS = 4, REAL_ROWS = 3, DIMS = 5 };
#define TEMPERATURE 0.4f

static void build_contrast(ns_tape *tape, ns_tensor **leaves, const void *extra NS_UNUSED)
{
    ns_contrast contrast = {ns_comm_solo(), TEMPERATURE, .memory = test_device_arena()};
    ns_batch batch = {DEVICE(((int32_t[]){0, 1, 2, NS_PADDING}), ROWS), .rows = ROWS,
                      .micro_steps = 1};
    ns_tensor *z = ns_unit_heads(tape, leaves[0], 2);
    ns_contrast_record(&contrast, tape, &batch, z);
    ns_contrast_loss(&contrast, tape, &batch, z);
}

static double cosine(const float *x, int64_t i, int64_t j)
{
    double dot = 0, first = 0, second = 0;
    for (int d = 0; d < DIMS; d++) {
        dot += x[i * DIMS + d] * x[j * DIMS + d];
        first += x[i * DIMS + d] * x[i * DIMS + d];
        second += x[j * DIMS + d] * x[j * DIMS + d];
    }
    return dot / sqrt(first * second);
}

TEST(nt_xent_follows_its_formula_and_ignores_padding)
{
    const float *x = test_normals((int64_t)ROWS * 2 * DIMS);
    double expected = 0;
    for (int i = 0; i < 2 * REAL_ROWS; i++) {
        double total = 0;
        for (int j = 0; j < 2 * REAL_ROWS; j++)
            total += j == i ? 0 : exp(cosine(x, i, j) / TEMPERATURE);
        expected += (log(total) - cosine(x, i, i ^ 1) / TEMPERATURE) / (2 * REAL_ROWS);
    }
    ns_tape tape = test_tape(1.0f / REAL_ROWS, 0);
    ns_tensor *leaves[] = {test_leaf((ns_shape){2, {ROWS, 2L * DIMS}}, x), NULL};
    build_contrast(&tape, leaves, NULL);
    CU_ASSERT_DOUBLE_EQUAL(test_take_loss(&tape), expected, 1e-4);
    CU_ASSERT(test_gradients_match(&tape, build_contrast, leaves, NULL));
    ns_tape_free(&tape);
}

static void build_adversarial(ns_tape *tape, ns_tensor **leaves, const void *extra)
{
    const struct {
        ns_net net;
        ns_adversaries adversaries;
    } *model = extra;
    ns_adversarial_loss(&model->adversaries, &model->net, tape, leaves[0],
                        DEVICE(HOST(int32_t, ROWS), ROWS));
}

/* The meter has (1 − λ) A, and at λ = −1 both sides descend A. */
TEST(the_embedding_climbs_what_the_adversaries_descend)
{
    enum { HEADS = 3, COUNT = ROWS * HEADS * DIMS };
    struct {
        ns_net net;
        ns_adversaries adversaries;
    } model = {.net = ns_net_new(&(ns_image_set){1, 1, 1, .channels = 1})};
    model.adversaries = ns_add_adversaries(&model.net, HEADS, DIMS, 0);
    ns_params_build(&model.net.params, BACKEND, 3);
    const float *z = test_normals(COUNT);
    ns_tape tape = test_tape(1, 0);
    ns_shape shape = {2, {ROWS, (int64_t)HEADS * DIMS}};

    model.adversaries.weight = 0.5f; /* −λ ∂A = −∂(1 − λ) A */
    ns_tensor *leaf = test_leaf(shape, z);
    build_adversarial(&tape, &leaf, &model);
    ns_tape_backward(&tape);
    test_take_loss(&tape);
    float *numeric = HOST(float, COUNT), *moved = HOST(float, COUNT);
    for (int i = 0; i < 2 * COUNT; i++) {
        float nudge = i % 2 ? 2e-3f : -2e-3f;
        memcpy(moved, z, COUNT * sizeof *z);
        moved[i / 2] += nudge;
        ns_tape_restart(&tape, NS_TAPE_NO_GRAD);
        build_adversarial(&tape, (ns_tensor *[]){test_leaf(shape, moved)}, &model);
        numeric[i / 2] -= (float)test_take_loss(&tape) / (2 * nudge);
    }
    ASSERT_NEAR(FETCH(float, leaf->grad, COUNT), numeric, COUNT, 0.02);
    ns_tape_free(&tape);
    ns_net_free(&model.net);
}

static ns_tape keyed_tape(int rows)
{
    uint64_t *keys = HOST(uint64_t, rows);
    for (int row = 0; row < rows; row++)
        keys[row] = ns_subkey(5, (uint64_t)row);
    ns_tape tape = test_tape(1, 0);
    tape.row_keys = DEVICE(keys, rows);
    return tape;
}

TEST(a_view_is_turned_about_the_middle_or_shifted_by_whole_pixels)
{
    enum { IMAGES = 40, SIDE = 5, SIZE = SIDE * SIDE };
    float *dots = HOST(float, IMAGES *SIZE);
    for (int image = 0; image < IMAGES; image++)
        dots[image * SIZE + 7] = 1; /* just above the middle */
    ns_tape tape = keyed_tape(IMAGES);
    const ns_tensor *x = test_leaf((ns_shape){4, {IMAGES, SIDE, SIDE, 1}}, dots);
    const ns_augmentation ranges[] = {{90, .max_turn = 90}, {.shift = 1}};
    const uint32_t places[] = {1u << 11 | 1u << 13, 7u << 1 | 7u << 6 | 7u << 11};
    for (int i = 0; i < 2; i++) {
        const float *y = FETCH(float, ns_augment(&tape, x, ranges[i], 0)->data, IMAGES *SIZE);
        uint32_t seen = 0;
        for (int at = 0; at < IMAGES * SIZE; at++)
            seen |= (uint32_t)(y[at] > 0.999f) << (at % SIZE);
        CU_ASSERT_EQUAL(seen, places[i]);
    }
    ns_tape_free(&tape);
}

TEST(recolouring_keeps_grey_and_changes_red)
{
    ns_tape tape = keyed_tape(1);
    ns_tensor *x = test_leaf((ns_shape){4, {1, 1, 2, 3}}, (float[]){0.4f, 0.4f, 0.4f, 1, 0, 0});
    const float *y = FETCH(float, ns_recolour(&tape, x)->data, 6);
    ASSERT_NEAR(y, ((float[]){0.4f, 0.4f, 0.4f}), 3, 1e-6);
    CU_ASSERT(y[3] < 0.99f || y[4] + y[5] > 0.01f);
    ns_tape_free(&tape);
}

enum { SIDE = 32, CUTOUT = 16 };

static void paint(uint8_t *image, int top, int left, int height, int width, const uint8_t rgb[3])
{
    for (int64_t y = top; y < top + height; y++) {
        for (int64_t x = left; x < left + width; x++)
            memcpy(image + (y * SIDE + x) * 3, rgb, 3);
    }
}

static int difference(const ns_image_set *images, int64_t first, int64_t second)
{
    int size = ns_values_per_image(images), sum = 0;
    for (int i = 0; i < size; i++)
        sum += abs(images->pixels[first * size + i] - images->pixels[second * size + i]);
    return sum / size;
}

TEST(a_cutout_forgets_place_size_and_shadow_and_parts_shape_from_colour)
{
    enum { SIZE = SIDE * SIDE * 3, SMALL = 0, SHADED = SIZE, BAR = 2 * SIZE };
    const uint8_t red[] = {220, 30, 30}, blue[] = {30, 30, 220}, shadow[] = {60, 60, 60};
    ns_image_set images = {3, SIDE, SIDE, 3, .pixels = HOST(uint8_t, 3 * SIZE)};
    memset(images.pixels, 150, 3UL * SIZE);
    paint(images.pixels + SMALL, 3, 4, 10, 10, red);
    paint(images.pixels + SHADED, 24, 10, 5, 20, shadow);
    paint(images.pixels + SHADED, 8, 12, 16, 16, blue);
    paint(images.pixels + BAR, 12, 3, 6, 24, red);
    ns_image_set shapes = ns_crop_object(&test_context, &images, NS_CROP_GREY, CUTOUT);
    ns_image_set colours = ns_crop_object(&test_context, &images, NS_CROP_SORTED, CUTOUT);
    CU_ASSERT(5 * difference(&shapes, 0, 1) < difference(&shapes, 0, 2));
    CU_ASSERT(5 * difference(&colours, 0, 2) < difference(&colours, 0, 1));
    free(shapes.pixels);
    free(colours.pixels);
}
