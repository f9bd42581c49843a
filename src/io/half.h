/* The two 16-bit floats. */
#ifndef NS_IO_HALF_H
#define NS_IO_HALF_H

#include <math.h>
#include <stdint.h>
#include <string.h>

static inline float ns_from_half(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent == 31  ? (fraction ? NAN : INFINITY)
                 : exponent == 0 ? ldexpf((float)fraction, -24)
                                 : ldexpf((float)(fraction + 1024), exponent - 25);
    return bits >> 15 ? -size : size;
}

static inline float ns_from_bfloat(uint16_t bits)
{
    float real;
    memcpy(&real, &(uint32_t){(uint32_t)bits << 16}, sizeof real);
    return real;
}

#endif
