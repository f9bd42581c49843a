#include "vision/sine_positions.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"

#define WAVELENGTH 10000.0

/* [length][channels]: sines and cosines in turn, of falling frequency. The caller frees it. */
static float *sine_table(int length, int channels)
{
    float *waves = NS_NEW(float, length *channels);
    for (int c = 0; c < channels; c += 2) {
        float step = (float)(2 * M_PI / (length + 1e-6) / pow(WAVELENGTH, (double)c / channels));
        for (int at = 0; at < length; at++)
            sincosf((float)(at + 1) * step, &waves[at * channels + c],
                    &waves[at * channels + c + 1]);
    }
    return waves;
}

void ns_sine_positions(float *positions, ns_extent size, int channels)
{
    int half = channels / 2;
    float *down = sine_table(size.height, half), *across = sine_table(size.width, half);
    for (int at = 0; at < size.height * size.width; at++, positions += channels) {
        memcpy(positions, down + at / size.width * half, (size_t)half * sizeof *positions);
        memcpy(positions + half, across + at % size.width * half, (size_t)half * sizeof *positions);
    }
    free(down);
    free(across);
}
