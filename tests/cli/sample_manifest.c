/* Writes digits as PNG files with a manifest, for the tests and the tutorial.
 *   sample-manifest IDX_FOLDER train|test OUT.csv EXAMPLES DIGITS=LABEL...
 *   sample-manifest data/mnist-sample train own/train.csv 700 0,0=0 0,1=1 2,3=5
 * Examples take the combinations in turn, and each digit's images are used in the file's order.
 * The columns are example, image, label and digit. The images go to images/ beside OUT.csv. */
#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "data/images/mnist.h"
#include "io/images/png.h"

typedef struct {
    const ns_classed_images *set;
    const char *part, *csv;
    int64_t next[NS_IDX_CLASSES]; /* where the search for a digit's next image starts */
} writer;

static ns_status write_image(const writer *w, int64_t image, const char *name, ns_error *err)
{
    const ns_image_set *all = &w->set->images;
    size_t size;
    uint8_t *bytes = ns_png_encode(all->pixels + image * ns_values_per_image(all), all->height,
                                   all->width, all->channels, &size);
    char *path = ns_path_beside(w->csv, name);
    FILE *file = fopen(path, "wb");
    bool written = file && fwrite(bytes, 1, size, file) == size;
    if (file && fclose(file))
        written = false;
    ns_status status = written ? NS_OK : ns_fail(err, NS_FAILED, "%s: cannot write", path);
    free(path);
    free(bytes);
    return status;
}

static ns_status write_example(writer *w, FILE *out, long example, const char *combination,
                               ns_error *err)
{
    const char *label = strchr(combination, '=');
    int64_t count = w->set->images.count;
    for (const char *at = combination; !label || at < label;) {
        char *end, name[64];
        long digit = strtol(at, &end, 10);
        if (!label || end == at || digit < 0 || digit >= NS_IDX_CLASSES ||
            !memchr(w->set->classes, (int)digit, (size_t)count))
            return ns_fail(err, NS_BAD_INPUT, "%s: expected digits and a label, such as 2,3=5",
                           combination);
        at = end + 1;
        while (w->set->classes[w->next[digit] % count] != digit)
            w->next[digit]++;
        int64_t step = w->next[digit]++;
        snprintf(name, sizeof name, "pictures/%s-%05d.png", w->part, (int)(step % count));
        if (step < count)
            NS_TRY(write_image(w, step, name, err));
        const char *quote = strchr(label, ',') ? "\"" : "";
        fprintf(out, "%s-%ld,%s,%s%s%s,%ld\n", w->part, example, name, quote, label + 1, quote,
                digit);
    }
    return NS_OK;
}

static ns_status write_all(writer *w, long examples, char **combinations, int count, ns_error *err)
{
    char *folder = ns_path_beside(w->csv, "pictures");
    ns_status status = ns_make_folder(folder, err);
    free(folder);
    NS_TRY(status);
    ns_output output;
    NS_TRY(ns_output_open(&output, w->csv, err));
    fputs("example,image,label,digit\n", output.stream);
    for (long example = 0; status == NS_OK && example < examples; example++)
        status = write_example(w, output.stream, example, combinations[example % count], err);
    if (status == NS_OK)
        return ns_output_commit(&output, err);
    ns_output_discard(&output);
    return status;
}

int main(int count, char **arguments)
{
    if (count < 6 || (strcmp(arguments[2], "train") != 0 && strcmp(arguments[2], "test") != 0)) {
        fputs("usage: sample-manifest IDX_FOLDER train|test OUT.csv EXAMPLES DIGITS=LABEL...\n",
              stderr);
        return NS_BAD_INPUT;
    }
    ns_mnist mnist;
    ns_error err;
    writer w = {.set = strcmp(arguments[2], "test") == 0 ? &mnist.test : &mnist.train,
                .part = arguments[2],
                .csv = arguments[3]};
    ns_status status = ns_mnist_read(&mnist, arguments[1], &err);
    if (status == NS_OK)
        status = write_all(&w, strtol(arguments[4], NULL, 10), arguments + 5, count - 5, &err);
    if (status != NS_OK)
        fprintf(stderr, "sample-manifest: %s\n", err.message);
    ns_mnist_free(&mnist);
    return (int)status;
}
