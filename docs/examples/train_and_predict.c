/* Learns digits from their sums alone, then reads a pair that it draws in memory.
 *
 *   cc train_and_predict.c $(pkg-config --cflags --libs nesy) -o train_and_predict
 *   ./train_and_predict conf/mnadd-half.cfg run [KEY=VALUE]... */
#include <nesy.h>
#include <stdio.h>
#include <stdlib.h>

static void check(nesy_status status)
{
    if (status != NESY_OK) {
        fprintf(stderr, "%s\n", nesy_error());
        exit(status);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return fprintf(stderr, "usage: %s CONF RUN [KEY=VALUE]...\n", argv[0]), NESY_BAD_INPUT;
    nesy_session *session;
    nesy_config *config, *run;
    nesy_predictor *predictor;
    char *summary, *json;

    check(nesy_session_open(&session));
    check(nesy_config_load(&config, session, argv[1], (const char *const *)argv + 3));
    check(nesy_config_set(config, "name", "example"));
    check(nesy_train(config, argv[2], NESY_RESUME, NESY_TEXT, &summary));
    fputs(summary, stderr);

    /* A ring and a stroke: 0 + 1. */
    static uint8_t ring[28][28], stroke[28][28];
    for (int y = 4; y < 24; y++) {
        for (int x = 0; x < 28; x++) {
            int radius = 2 * (x - 14) * (x - 14) + (y - 14) * (y - 14);
            ring[y][x] = radius > 40 && radius < 100 ? 255 : 0;
            stroke[y][x] = x >= 13 && x < 16 ? 255 : 0;
        }
    }
    nesy_image digits[] = {{ring, NESY_UINT8, 28, 28, 1}, {stroke, NESY_UINT8, 28, 28, 1}};
    check(nesy_config_load_run(&run, session, argv[2], NULL));
    check(nesy_predictor_open(&predictor, run));
    check(nesy_predict(predictor, digits, 2, 2, &json));
    fputs(json, stdout);

    nesy_free(json);
    nesy_free(summary);
    nesy_predictor_close(predictor);
    nesy_config_free(run);
    nesy_config_free(config);
    nesy_session_close(session);
    return 0;
}
