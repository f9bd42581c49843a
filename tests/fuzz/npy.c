#include "io/npy.h"

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ns_npy npy;
    ns_error err;
    if (ns_npy_open(&npy, fuzz_file(data, size), &err) == NS_OK && npy.rows > 0) {
        FUZZ_REQUIRE(npy.columns >= 0 && (size_t)npy.columns <= size);
        float *values = NS_NEW(float, npy.rows *npy.columns);
        FUZZ_REQUIRE(ns_npy_read(&npy, 0, npy.rows, values, &err) == NS_OK);
        FUZZ_REQUIRE(ns_npy_read(&npy, npy.rows - 1, 1, values, &err) == NS_OK);
        free(values);
    }
    ns_npy_close(&npy);
    return 0;
}
