#include "io/idx.h"

#include "core/random.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ns_idx idx;
    uint8_t *bytes = NULL;
    ns_status status = ns_idx_open(&idx, fuzz_file(data, size), &(ns_error){""});
    if (status == NS_OK)
        status = ns_idx_read_all(&idx, &bytes, &(ns_error){""});
    FUZZ_REQUIRE((status == NS_OK) == (bytes != NULL));
    if (status == NS_OK) /* the sanitizer sees whether all announced bytes are there */
        ns_hash(0, bytes, (size_t)(idx.sizes[0] * idx.sizes[1] * idx.sizes[2] * idx.sizes[3]));
    ns_idx_close(&idx);
    free(bytes);
    return 0;
}
