/* The kernels of kernels/encoders.h, and short trainings of the proxies' encoders. */
#include "selftest/selftest.h"

const ns_check ns_encoder_checks[] = {
    {0},
};
