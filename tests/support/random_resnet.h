/* A ResNet-18 with random weights, in a folder as timm writes it. */
#ifndef NS_TESTS_RANDOM_RESNET_H
#define NS_TESTS_RANDOM_RESNET_H

#include "core/error.h"

ns_status test_write_resnet(const char *folder, ns_error *err);

#endif
