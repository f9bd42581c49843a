#include "io/idx.h"

#include "core/random.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ns_idx idx;
    ns_status status = ns_idx_read(&idx, fuzz_file(data, size), &(ns_error){""});
    FUZZ_REQUIRE((status == NS_OK) == (idx.bytes != NULL));
    if (status == NS_OK) /* the sanitizer sees whether all announced bytes are there */
        ns_hash(0, idx.bytes, (size_t)(idx.sizes[0] * idx.sizes[1] * idx.sizes[2] * idx.sizes[3]));
    free(idx.bytes);
    return 0;
}
