#include "data/picture_survey.h"

#include "core/memory.h"
#include "data/cache_folder.h"

#define LONGEST_DEFAULT_SIDE 64
#define DECODING_VERSION 1 /* raise it when the same files would give other pixels */

ns_status ns_share_fault(ns_comm *host, ns_picture_fault *fault, ns_error *err)
{
    int32_t *pictures = NS_NEW(int32_t, host->size);
    pictures[host->rank] = fault->picture;
    host->all_gather(host, pictures, sizeof *pictures);
    int first = 0;
    for (int rank = 1; rank < host->size; rank++)
        first = pictures[rank] < pictures[first] ? rank : first;
    bool any = pictures[first] != NS_NO_FAULT;
    free(pictures);
    if (!any)
        return NS_OK;
    host->broadcast(host, fault, sizeof *fault, first);
    *err = fault->error;
    return NS_BAD_INPUT;
}

int32_t *ns_pictures_by_file(const ns_selection *selection, unsigned splits, int32_t *count)
{
    const ns_catalogue *catalogue = &selection->catalogue;
    int32_t files = catalogue->files.keys.count, *end = NS_NEW(int32_t, files + 1);
    bool *wanted = NS_NEW(bool, catalogue->cutouts.count);
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        for (int32_t at = 0; splits >> id & 1 && at < selection->counts[id]; at++)
            wanted[selection->pictures[id][at]] = true;
    }
    for (int32_t picture = 0; picture < catalogue->cutouts.count; picture++)
        end[ns_catalogue_cutout(catalogue, picture).file + 1] += wanted[picture];
    for (int32_t file = 0; file < files; file++)
        end[file + 1] += end[file];
    int32_t *pictures = NS_NEW(int32_t, *count = end[files]);
    for (int32_t picture = 0; picture < catalogue->cutouts.count; picture++) {
        if (wanted[picture])
            pictures[end[ns_catalogue_cutout(catalogue, picture).file]++] = picture;
    }
    free(wanted);
    free(end);
    return pictures;
}

typedef ns_status inspector(const char *path, void *result, ns_error *err);

/* Collective. Fills results[catalogue's files][bytes] for the files that those splits show. */
static ns_status inspect_files(const ns_survey *survey, unsigned splits, inspector *inspect,
                               void *results, size_t bytes, ns_error *err)
{
    const ns_catalogue *catalogue = &survey->selection->catalogue;
    int32_t count, files = 0, *firsts = ns_pictures_by_file(survey->selection, splits, &count);
    for (int32_t at = 0, last_file = NS_UNKNOWN; at < count; at++) {
        int32_t file = ns_catalogue_cutout(catalogue, firsts[at]).file;
        if (file != last_file)
            firsts[files++] = firsts[at];
        last_file = file;
    }
    char *found = ns_alloc(files, bytes);
    ns_picture_fault fault = {.picture = NS_NO_FAULT};
    ns_share share = ns_comm_share(survey->host, files);
#pragma omp parallel num_threads(survey->threads)
    {
        int32_t own_fault = NS_NO_FAULT;
#pragma omp for schedule(dynamic, 64)
        for (int64_t at = share.begin; at < share.begin + share.count; at++) {
            int32_t file = ns_catalogue_cutout(catalogue, firsts[at]).file;
            ns_error cause;
            if (firsts[at] < own_fault && inspect(ns_numbered_text(&catalogue->files, file),
                                                  found + at * bytes, &cause) != NS_OK)
                ns_note_fault(&fault, catalogue, own_fault = firsts[at], &cause);
        }
    }
    ns_comm_gather_shares(survey->host, found, files, bytes);
    for (int32_t at = 0; at < files; at++)
        memcpy((char *)results + ns_catalogue_cutout(catalogue, firsts[at]).file * bytes,
               found + at * bytes, bytes);
    free(found);
    free(firsts);
    return ns_share_fault(survey->host, &fault, err);
}

static ns_status identify(const char *path, void *result, ns_error *err)
{
    struct stat info;
    NS_TRY(ns_picture_file_stat(path, &info, err));
    *(uint64_t *)result = ns_file_identity(0, path, &info);
    return NS_OK;
}

ns_status ns_survey_keys(const ns_survey *survey, uint64_t keys[NS_SPLITS], ns_error *err)
{
    const ns_selection *selection = survey->selection;
    uint64_t *identities = NS_NEW(uint64_t, selection->catalogue.files.keys.count);
    ns_status status = inspect_files(survey, ~0U, identify, identities, sizeof *identities, err);
    const ns_int_table *size = ns_config_table(survey->config, "data.size");
    uint64_t settings = ns_hash(
        ns_subkey(DECODING_VERSION, (uint64_t)ns_config_int(survey->config, "data.channels")),
        size->values, (size_t)size->columns * sizeof *size->values);
    if (survey->later_size.height > 0)
        settings = ns_hash(settings, &survey->later_size, sizeof survey->later_size);
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        uint64_t key = id == NS_TRAIN ? settings : keys[NS_TRAIN];
        for (int32_t at = 0; at < selection->counts[id]; at++) {
            ns_cutout cutout =
                ns_catalogue_cutout(&selection->catalogue, selection->pictures[id][at]);
            key = ns_subkey(ns_subkey(key, identities[cutout.file]), (uint32_t)cutout.row);
            key = ns_hash(key, cutout.box, sizeof cutout.box);
        }
        keys[id] = key;
    }
    free(identities);
    return status;
}

typedef struct {
    int32_t height, width, channels, features;
} header;

static ns_status read_header(const char *path, void *result, ns_error *err)
{
    ns_pictures shape;
    NS_TRY(ns_picture_file_shape(path, &shape, err));
    *(header *)result = (header){shape.height, shape.width, shape.channels, shape.features};
    return NS_OK;
}

static int compare_sides(const void *a, const void *b)
{
    return (*(const int32_t *)a > *(const int32_t *)b) -
           (*(const int32_t *)a < *(const int32_t *)b);
}

typedef struct {
    int32_t median, longest;
} side_lengths;

/* Axis 0 is the width. */
static side_lengths measure_sides(const ns_selection *selection, const header *headers, int axis)
{
    int32_t count = selection->counts[NS_TRAIN], *sides = NS_NEW(int32_t, count);
    for (int32_t at = 0; at < count; at++) {
        ns_cutout cutout =
            ns_catalogue_cutout(&selection->catalogue, selection->pictures[NS_TRAIN][at]);
        const header *whole = &headers[cutout.file];
        int32_t boxed = cutout.box[axis + 2] - cutout.box[axis];
        sides[at] = boxed > 0 ? boxed : axis == 0 ? whole->width : whole->height;
    }
    qsort(sides, (size_t)count, sizeof *sides, compare_sides);
    side_lengths lengths = {sides[count / 2], sides[count - 1]};
    free(sides);
    return lengths;
}

static ns_pictures choose_shape(const ns_survey *survey, const header *headers)
{
    const ns_selection *selection = survey->selection;
    const ns_catalogue *catalogue = &selection->catalogue;
    const header *first =
        &headers[ns_catalogue_cutout(catalogue, selection->pictures[NS_TRAIN][0]).file];
    if (first->features)
        return (ns_pictures){0, 1, 1, first->channels, .features = true};

    ns_pictures shape = {.channels = (int)ns_config_int(survey->config, "data.channels")};
    if (shape.channels == 0) {
        shape.channels = 1;
        for (int32_t file = 0; file < catalogue->files.keys.count; file++)
            shape.channels = headers[file].channels == 3 ? 3 : shape.channels;
    }
    side_lengths widths = measure_sides(selection, headers, 0),
                 heights = measure_sides(selection, headers, 1);
    if (survey->later_size.height > 0) {
        shape.height = NS_MIN(heights.longest, survey->later_size.height);
        shape.width = NS_MIN(widths.longest, survey->later_size.width);
        return shape;
    }
    const ns_int_table *size = ns_config_table(survey->config, "data.size");
    if (size->columns > 0) {
        shape.height = size->values[0];
        shape.width = size->values[size->columns - 1];
        return shape;
    }
    double width = widths.median, height = heights.median;
    double scale = fmin(1, LONGEST_DEFAULT_SIDE / fmax(width, height));
    shape.width = (int)fmax(1, round(width * scale));
    shape.height = (int)fmax(1, round(height * scale));
    return shape;
}

ns_status ns_survey_shape(const ns_survey *survey, ns_pictures *shape, ns_error *err)
{
    header *headers = NS_NEW(header, survey->selection->catalogue.files.keys.count);
    ns_status status =
        inspect_files(survey, 1U << NS_TRAIN, read_header, headers, sizeof *headers, err);
    if (status == NS_OK)
        *shape = choose_shape(survey, headers);
    free(headers);
    return status;
}
