/* Each input is read as it is, and again with the right checksum, to get past that test. */
#include "io/safetensors.h"

#include <zlib.h>

#include "tests/fuzz/fuzz.h"

static void mend_checksum(char *bytes, size_t size)
{
    static const char field[] = "\"crc32\":\"";
    char *digits = memmem(bytes, size, field, strlen(field)), text[32];
    if (!digits || (digits += strlen(field)) + 8 > bytes + size)
        return;
    memset(digits, '0', 8);
    snprintf(text, sizeof text, "%08lx", crc32_z(0, (const Bytef *)bytes, size));
    memcpy(digits, text, 8);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (int mended = 0; mended < 2; mended++) {
        char *bytes = ns_duplicate(data, (int64_t)size, 1);
        if (mended)
            mend_checksum(bytes, size);
        ns_safetensors *file;
        ns_error err;
        const char *path = fuzz_file((const uint8_t *)bytes, size);
        free(bytes);
        if (ns_safetensors_open(&file, path, (ns_file_format){"model", 1}, &err) != NS_OK)
            continue;
        float weights[6];
        int64_t step;
        const ns_array arrays[] = {{"weights", NS_F32, {2, {2, 3}}, weights},
                                   {"step", NS_I64, {1, {1}}, &step}};
        for (int i = 0; i < NS_COUNT(arrays); i++)
            FUZZ_REQUIRE(ns_safetensors_get(file, &arrays[i], &err) != NS_OK ||
                         ns_safetensors_has(file, arrays[i].name));
        ns_safetensors_close(file);
    }
    return 0;
}
