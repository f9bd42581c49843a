#include "data/images/settings.h"

#include "data/images/mnist.h"
#include "data/levels.h"

#define MAX_EXAMPLES 1e8
#define LONGEST_SIDE 2048

const ns_key ns_data_keys[] = {
    {"data.format", NS_KEY_CHOICE, "mnist", .choices = NS_FORMAT_NAMES,
     .meaning =
         "`manifest`: your own pictures or feature vectors, listed in CSV files. `voc`: folders of "
         "Pascal VOC files. `mnist`: IDX files in MNIST's layout, from which nesy composes "
         "examples. `kandinsky`, `objectmath` and `facades` generate their pictures."},
    {"data.dir", NS_KEY_PATH, .default_value = "",
     .meaning = "The folder of the four IDX files, for the format `mnist`."},
    {"data.balanced", NS_KEY_BOOL, .default_value = "false",
     .meaning = "For a label of 0 or 1 that random classes hardly ever get, such as a valid "
                "Sudoku: half of the examples have it."},
    {"data.combinations", NS_KEY_TABLE, "()", .high = NS_IDX_CLASSES - 1,
     .meaning = "The classes that appear together in training, validation and test, such as `([0, "
                "1], [2, 3])`. Empty: any."},
    {"data.extra_combinations", NS_KEY_TABLE, "()", .high = NS_IDX_CLASSES - 1,
     .meaning = "Each of these adds one training example, and none to another split."},
    {"data.ood1", NS_KEY_TABLE, "()", .high = NS_IDX_CLASSES - 1,
     .meaning = "The combinations of the first out-of-distribution (OOD) split. Empty: all others "
                "of the classes in `data.combinations`, if there are at most 100,000."},
    {"data.ood2", NS_KEY_TABLE, "()", .high = NS_IDX_CLASSES - 1,
     .meaning = "The combinations of a second OOD split. Empty: no such split."},
    {"data.train_examples", NS_KEY_INT, "0", .high = MAX_EXAMPLES,
     .meaning = "The number of training examples. 0: 420 for each combination, or 10,000 without "
                "any, or 4,000 for a generated format."},
    {"data.validation_examples", NS_KEY_INT, "0", .high = MAX_EXAMPLES,
     .meaning = "The number of validation examples. 0: 120 for each combination, or 2,000 without "
                "any, or 1,000 for a generated format."},
    {"data.test_examples", NS_KEY_INT, "5000", .low = 1, .high = MAX_EXAMPLES,
     .meaning = "The number of examples in each of test, ood1 and ood2."},
    {"data.validation_share", NS_KEY_REAL, "0.1", .low = 0.001, .high = 0.9,
     .meaning = "The share held out for validation: of a manifest's examples, or of each class's "
                "training pictures in IDX files."},
    {"data.train", NS_KEY_PATH, .default_value = "",
     .meaning = "The training manifest. For `voc`, this and the other splits are folders. For "
                "`facades` it is an optional CSV file of element counts."},
    {"data.validation", NS_KEY_PATH, .default_value = "",
     .meaning = "The validation manifest. Empty: `data.validation_share` of the training "
                "manifest's examples."},
    {"data.test", NS_KEY_PATH, .default_value = "",
     .meaning = "The test manifest. Empty: `data.test_share` of the training manifest's examples."},
    {"data.ood1_file", NS_KEY_PATH, .default_value = "",
     .meaning = "The manifest of the out-of-distribution split ood1. Empty: no such split."},
    {"data.ood2_file", NS_KEY_PATH, .default_value = "",
     .meaning = "The manifest of the out-of-distribution split ood2. Empty: no such split."},
    {"data.test_share", NS_KEY_REAL, "0.2", .high = 0.9,
     .meaning = "The share of the training manifest's examples held out for the test. With 0 and "
                "no `data.test`, there is no test split."},
    {"data.split_rows", NS_KEY_BOOL, "true", .former = "false",
     .meaning = "In a manifest without the column `example`, the rows of one `.npy` file and the "
                "boxes of a sheet are held out one by one."},
    {"data.overlap", NS_KEY_CHOICE, "split", .choices = NS_OVERLAP_NAMES, .former = "drop",
     .meaning = "The guard against data leakage. `split`: no picture lies in two splits. `drop`: "
                "training and validation are split by example alone, and the other splits lose the "
                "examples with a picture of theirs. `keep`: nothing is left out."},
    {"data.skip_bad_pictures", NS_KEY_BOOL, .default_value = "false",
     .meaning = "Leaves out and counts the examples with a picture that cannot be read. Otherwise "
                "the first is an error."},
    {"data.skip_unsatisfiable", NS_KEY_BOOL, .default_value = "false",
     .meaning =
         "Leaves out and counts the examples whose label no assignment of the concepts satisfies. "
         "Otherwise the first is an error, unless the knowledge allows for label noise."},
    {"data.skip_nonconforming", NS_KEY_BOOL, .default_value = "false",
     .meaning = "Leaves out and counts the examples whose ground-truth concepts, if all are known, "
                "do not give their label."},
    {"data.label_from", NS_KEY_CHOICE, "initial", .choices = NS_LABEL_FROM_NAMES,
     .meaning = "Where a Pascal VOC file's label stands: `initial` is the first letter of its "
                "name, and `folder` the name of its top sub-folder."},
    {"data.label_codes", NS_KEY_NAMED_TEXT, .default_value = "{}",
     .meaning = "The letter or folder that stands for each label of Pascal VOC files, in upper or "
                "lower case: `{ gothic = \"G\"; }`."},
    {"data.name_concept", NS_KEY_TEXT, .default_value = "",
     .meaning = "The concept whose ground truth a Pascal VOC object's `<name>` gives. It serves "
                "for scoring only."},
    {"data.concept_labels", NS_KEY_PATH, .default_value = "",
     .meaning =
         "Concept supervision: a CSV file of pictures' concept values that training may use."},
    {"data.withheld_share", NS_KEY_REAL, "0.5", .high = 0.9, .former = "0",
     .meaning = "The share of the concept labels that measure the model and do not train it. It "
                "applies to `data.concept_labels` and to `data.labelled_per_value`."},
    {"data.labelled_per_value", NS_KEY_INT, "0", .high = MAX_EXAMPLES,
     .meaning = "Hands training the ground truth of this many pictures of each value, besides "
                "`data.concept_labels`, in any format. The seed chooses them."},
    {"data.extra_label_examples", NS_KEY_INT, "10", .high = MAX_EXAMPLES,
     .meaning =
         "The number of a generated format's training examples that get `knowledge.extra_labels`."},
    {"data.random_extra_labels", NS_KEY_BOOL, .default_value = "false",
     .meaning = "Takes the `data.extra_label_examples` at random. Otherwise the generator picks "
                "those that best tell the true names of the values from all others."},
    {"data.size", NS_KEY_LIST, "[]", .low = 1, .high = LONGEST_SIDE,
     .meaning = "Pictures are resized to `[height, width]` or `[side]`. Empty: for a manifest, the "
                "training pictures' median height and width, scaled down until the longer is at "
                "most 64; with `model.pretrained`, the backbone's own size."},
    {"data.channels", NS_KEY_INT, "0", .high = 3,
     .meaning = "1 for grey, 3 for colour. 0: grey if every training pixel is."},
    {"data.levels", NS_KEY_LIST, "[]", .high = UINT16_MAX, .former = "[0, 65535]",
     .meaning = "`[black, white]`: the samples of 16-bit pictures that become black and white. "
                "Empty: measured on the training pictures."},
    {"data.cache", NS_KEY_PATH, .default_value = "",
     .meaning = "The cache folder for decoded pictures and a backbone's features. Empty: "
                "`$XDG_CACHE_HOME/nesy`, or else `~/.cache/nesy`."},
    {0},
};

const char *const ns_examples_keys[NS_SPLITS] = {"data.train_examples", "data.validation_examples",
                                                 "data.test_examples", "data.test_examples",
                                                 "data.test_examples"};
const char *const ns_combinations_keys[NS_SPLITS] = {"data.combinations", "data.combinations",
                                                     "data.combinations", "data.ood1", "data.ood2"};

static const ns_generator *const generators[NS_FORMATS] = {
    [NS_KANDINSKY_FORMAT] = &ns_kandinsky_generator,
    [NS_OBJECTMATH_FORMAT] = &ns_objectmath_generator,
    [NS_FACADES_FORMAT] = &ns_facades_generator,
};

ns_dataset_settings ns_dataset_settings_from(const ns_config *config)
{
    const ns_int_table *size = ns_config_table(config, "data.size");
    ns_dataset_settings s = {
        .config = config,
        .format = ns_data_format(config),
        .format_name = ns_config_text(config, "data.format"),
        .seed = ns_config_has(config, "seed") ? (uint64_t)ns_config_int(config, "seed") : 0,
        .threads = ns_config_has(config, "threads") ? (int)ns_config_int(config, "threads") : 0,
        .validation_share = ns_config_real(config, "data.validation_share"),
        .test_share = ns_config_real(config, "data.test_share"),
        .overlap = ns_overlap_of(config),
        .size_sides = size->columns,
        .channels = (int)ns_config_int(config, "data.channels"),
        .levels = ns_levels_of_config(config),
        .concept_labels = ns_config_text(config, "data.concept_labels"),
        .labelled_per_value = ns_config_int(config, "data.labelled_per_value"),
        .dir = ns_config_text(config, "data.dir"),
        .balanced = ns_config_bool(config, "data.balanced"),
        .extra_combinations = ns_config_table(config, "data.extra_combinations"),
        .split_rows = ns_config_bool(config, "data.split_rows"),
        .skip_bad_images = ns_config_bool(config, "data.skip_bad_pictures"),
        .skip_unsatisfiable = ns_config_bool(config, "data.skip_unsatisfiable"),
        .skip_nonconforming = ns_config_bool(config, "data.skip_nonconforming"),
        .label_from = (ns_label_from)ns_config_choice(config, "data.label_from"),
        .label_codes = ns_config_table(config, "data.label_codes"),
        .name_concept = ns_config_text(config, "data.name_concept"),
        .extra_label_examples = ns_config_int(config, "data.extra_label_examples"),
        .random_extra_labels = ns_config_bool(config, "data.random_extra_labels")};
    s.generator = generators[s.format];
    if (size->columns > 0)
        s.size = (ns_extent){.height = size->values[0], .width = size->values[size->columns - 1]};
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        s.examples[id] = ns_config_int(config, ns_examples_keys[id]);
        s.combinations[id] = ns_config_table(config, ns_combinations_keys[id]);
        s.manifests[id] = ns_config_text(config, ns_manifest_keys[id]);
    }
    return s;
}

/* The first key that only the mnist format would obey, or NULL. */
static const char *needing_mnist(const ns_dataset_settings *s)
{
    if (s->format == NS_MNIST_FORMAT)
        return NULL;
    if (s->extra_combinations->rows > 0)
        return "data.extra_combinations";
    for (ns_split_id id = NS_TRAIN; s->generator && id < NS_SPLITS; id++) {
        if (s->combinations[id]->rows > 0)
            return ns_combinations_keys[id];
    }
    return NULL;
}

static const char *needing_manifest(const ns_dataset_settings *s, bool scaled_later)
{
    bool has_files = s->format == NS_MANIFEST_FORMAT || s->format == NS_VOC_FORMAT ||
                     s->format == NS_FACADES_FORMAT;
    for (ns_split_id id = NS_TRAIN; !has_files && id < NS_SPLITS; id++) {
        if (*s->manifests[id])
            return ns_manifest_keys[id];
    }
    if (s->format != NS_MNIST_FORMAT)
        return NULL;
    return s->size_sides > 0 && !scaled_later ? "data.size"
           : s->channels > 0                  ? "data.channels"
                                              : NULL;
}

ns_status ns_dataset_settings_check(const ns_dataset_settings *settings, bool scaled_later,
                                    ns_error *err)
{
    const ns_config *config = settings->config;
    const char *key = needing_mnist(settings);
    if (key)
        return ns_config_fail(config, key, err, "needs data.format = \"mnist\"");
    if ((key = needing_manifest(settings, scaled_later)) != NULL)
        return ns_config_fail(config, key, err, "needs data.format = \"manifest\"");
    if (settings->size_sides > 2)
        return ns_config_fail(config, "data.size", err, "expected [height, width] or [side]");
    if (settings->channels == 2)
        return ns_config_fail(config, "data.channels", err,
                              "expected 1 for grey, 3 for colour or 0 to decide by the pictures");
    return ns_check_levels(config, err);
}
