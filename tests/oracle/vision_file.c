/* usage: vision-file FOLDER [CASE]
 * Prints the errors of a Mask2Former case, or with CASE those of a backbone, as JSON. */
#include <stdio.h>
#include <stdlib.h>

#include "cpu/cpu.h"
#include "io/json.h"
#include "tests/support/vision_case.h"

int main(int count, char **arguments)
{
    if (count < 2)
        return 2;
    ns_backend *backend = ns_cpu_open(1, NS_SIMD_BEST);
    ns_error err;
    test_vision_errors errors = {NAN, NAN, NAN, NAN};
    double features = NAN;
    ns_status status = count > 2
                           ? test_run_backbone(&features, backend, arguments[1], arguments[2], &err)
                           : test_run_mask2former(&errors, backend, arguments[1], false, &err);
    backend->close(backend);
    if (status != NS_OK) {
        fprintf(stderr, "%s\n", err.message);
        return (int)status;
    }
    ns_json *json = ns_json_new(false);
    ns_json_real(json, "features", features);
    ns_json_real(json, "class logits", errors.class_logits);
    ns_json_real(json, "mask logits", errors.mask_logits);
    ns_json_real(json, "loss", errors.loss);
    ns_json_real(json, "gradients", errors.gradients);
    char *text = ns_json_finish(json);
    puts(text);
    free(text);
    return 0;
}
