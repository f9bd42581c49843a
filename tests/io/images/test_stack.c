/* Stacks of pictures in .npy files. */
#include "io/images/stack.h"
#include "tests/support/scene_files.h"

static const char header[] = "{'descr': '|u1', 'fortran_order': False, 'shape': (2, 1, 2, 3), }";
static const uint8_t samples[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 255};

static ns_status read_second(ns_image *image, const char *own_header, ns_error *err)
{
    ns_npy npy;
    const char *path = test_npy("stack", own_header, samples, sizeof samples);
    ns_status status = ns_stack_open(&npy, image, path, err);
    if (status == NS_OK)
        status = ns_stack_read(&npy, 1, image, err);
    ns_npy_close(&npy);
    return status;
}

TEST(a_stack_gives_pictures_of_8_or_16_bits)
{
    ns_image image;
    ns_error err;
    ASSERT_OK(read_second(&image, header, &err));
    CU_ASSERT(image.height == 1 && image.width == 2 && image.channels == 3 && !image.deep);
    CU_ASSERT(memcmp(image.pixels, samples + 6, 6) == 0);
    free(image.pixels);
    ASSERT_OK(read_second(&image, test_edit(test_edit(header, "|u1", ">u2"), "2, 3)", "3)"), &err));
    CU_ASSERT(image.height == 1 && image.width == 3 && image.channels == 1);
    CU_ASSERT(image.deep[0] == 0x0708 && image.deep[2] == 0x0bff && image.pixels[2] == 0x0b);
    free(image.pixels);
}

TEST(a_stack_is_known_by_its_name_and_holds_only_pixels)
{
    CU_ASSERT(ns_is_stack("a/Train.Pictures.NPY") && !ns_is_stack("pictures.npy"));
    ns_image image;
    ns_error err;
    ASSERT_REFUSED(read_second(&image, test_edit(header, "u1", "i1"), &err), "uint8 or uint16");
    ASSERT_REFUSED(read_second(&image, test_edit(header, "2, 3)", "3, 2)"), &err),
                   "1 or 3 channels");
    ASSERT_REFUSED(read_second(&image, test_edit(header, "1, 2, 3", "6"), &err), "the shape");
}
