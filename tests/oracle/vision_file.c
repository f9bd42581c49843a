/* usage: vision-file FOLDER [CASE [PICTURE]]
 * Prints as JSON the errors of a Mask2Former case; with CASE those of a backbone; and with PICTURE
 * those of DETR, and the processor time of its second pass. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "cpu/cpu.h"
#include "io/json.h"
#include "tests/support/vision_case.h"

/* The arguments are FOLDER, CASE and PICTURE. */
static ns_status run_detr(test_detr_errors *errors, double *seconds, ns_backend *backend,
                          char **arguments, ns_error *err)
{
    ns_detr *detr;
    ns_status status = ns_detr_open(&detr, arguments[0], backend, err);
    for (int pass = 0; status == NS_OK && pass < 2; pass++) {
        clock_t start = clock();
        status = test_run_detr(errors, detr, arguments[2], arguments[1], err);
        *seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    }
    ns_detr_close(detr);
    return status;
}

int main(int count, char **arguments)
{
    if (count < 2)
        return 2;
    ns_backend *backend = ns_cpu_open(1, NS_SIMD_BEST);
    ns_error err;
    test_vision_errors errors = {NAN, NAN, NAN, NAN, NAN};
    test_detr_errors detr = {NAN, NAN};
    double features = NAN, seconds = NAN;
    ns_status status = count > 3 ? run_detr(&detr, &seconds, backend, arguments + 1, &err)
                       : count > 2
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
    ns_json_real(json, "logits", detr.logits);
    ns_json_real(json, "boxes", detr.boxes);
    ns_json_real(json, "seconds", seconds);
    char *text = ns_json_finish(json);
    puts(text);
    free(text);
    return 0;
}
