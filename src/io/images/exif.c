#include "io/images/exif.h"

#include <stdbool.h>
#include <string.h>

#define ORIENTATION_TAG 0x0112
#define TYPE_SHORT 3
#define ENTRY_BYTES 12 /* tag (2), type (2), count (4), value (4) */

static uint32_t number_at(const uint8_t *at, int bytes, bool big_endian)
{
    uint32_t number = 0;
    for (int i = 0; i < bytes; i++)
        number = number << 8 | at[big_endian ? i : bytes - 1 - i];
    return number;
}

int ns_exif_orientation(const uint8_t *tiff, size_t size)
{
    if (size < 8 || (memcmp(tiff, "MM\0*", 4) != 0 && memcmp(tiff, "II*\0", 4) != 0))
        return 1;
    bool big = tiff[0] == 'M';
    size_t at = number_at(tiff + 4, 4, big);
    if (at > size - 2)
        return 1;
    uint32_t entries = number_at(tiff + at, 2, big);
    for (at += 2; entries > 0 && at + ENTRY_BYTES <= size; entries--, at += ENTRY_BYTES) {
        if (number_at(tiff + at, 2, big) != ORIENTATION_TAG)
            continue;
        int bytes = number_at(tiff + at + 2, 2, big) == TYPE_SHORT ? 2 : 4;
        uint32_t value = number_at(tiff + at + 8, bytes, big);
        return value >= 1 && value <= 8 ? (int)value : 1;
    }
    return 1;
}
