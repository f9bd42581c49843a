#!/usr/bin/env bash
# usage: tests/real/scenes.sh BUILD FOLDER
# Compares what `nesy check` reads from samples of the public data sets with counts made without it.
# FOLDER has vrd.tar.gz, visual_genome.tar.gz, coco_panoptic_sample.tar.gz, ships.tar.gz, psg_sample.json,
# vg150_objects.txt and vg150_predicates.txt. BUILD has nesy and test-tool.
set -euo pipefail
(($# == 2)) || { echo "usage: $0 BUILD FOLDER" >&2 && exit 2; }
build=$1 samples=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for archive in vrd visual_genome coco_panoptic_sample ships; do
    tar -xzf "$samples/$archive.tar.gz" -C "$work"
done
echo 'family = "neurorule"; data = { cache = "cache"; validation_share = 0; test_share = 0; };' >"$work/check.cfg"
failed=0

# check TITLE DATA_KEY=VALUE...
check() {
    local settings=() setting
    echo "$1"
    for setting in "${@:2}"; do settings+=(--set "data.$setting"); done
    "$build/nesy" check "$work/check.cfg" --json "${settings[@]}" >"$work/report.json"
}

value() { "$build/test-tool" get "$work/report.json" "$1" || echo absent; }

# expect KEY=VALUE...
expect() {
    local pair
    for pair in "$@"; do
        [[ $(value "${pair%=*}") == "${pair#*=}" ]] && continue
        echo "    expected $pair, got $(value "${pair%=*}")"
        failed=1
    done
}

check VRD format=vrd dir="$work/vrd"
expect vocabulary.{class_count=100,predicate_count=70} \
    splits.train.{images=4000,images_without_relations=220,relations_with_repeats=30355,relations=29861} \
    splits.test.{images=1000,images_without_relations=45,relations_with_repeats=7638,relations=7478} \
    findings.{repeat.count=654,clipped.count=5,stray_scale.count=1,overlapping=absent,other_ending.count=1,no_size=absent}

# The images for validation must stay the same, or results could not be compared.
check "VRD with a validation split" format=vrd dir="$work/vrd" validation_share=0.1
expect splits.validation.{images=404,relations=3046}

check PSG format=psg annotations="$samples/psg_sample.json"
expect vocabulary.{class_count=133,predicate_count=56} has_masks=false \
    splits.train.{images=9,entities=103,relations_with_repeats=51}

genome=$work/visual_genome
check "Visual Genome" format=visual_genome dir="$genome" commonest_classes=20000 commonest_predicates=1000 max_entities=256
expect splits.train.{images=50,relations_with_repeats=1650}

# Taken one by one, 244 relations are within VG150; an object has only one name here.
rm "$genome/objects.json"
check "Visual Genome within VG150's dictionary" format=visual_genome dir="$genome" \
    dictionary="$genome/VG-SGG-dicts-with-attri.json"
expect vocabulary.{class_count=150,predicate_count=50} splits.train.relations_with_repeats=239
by_dictionary=$(value fingerprint)
check "Visual Genome within VG150's lists" format=visual_genome dir="$genome" \
    classes="$samples/vg150_objects.txt" predicates="$samples/vg150_predicates.txt"
expect fingerprint="$by_dictionary"

# The check decodes the PNGs, and fails unless it finds each segment. The sample has no relation, so
# it gets one that is made up.
panoptic=$work/coco_panoptic/panoptic_examples.json
relation='{"image_id": 142238, "subject_id": 3937500, "object_id": 4260062, "predicate_id": 0}'
lists='"rel_categories": [{"id": 0, "name": "near"}], "rel_annotations": ['$relation']'
sed -i "1s/{/{$lists, /" "$panoptic"
check "COCO panoptic" format=coco train="$panoptic"
expect vocabulary.class_count=133 has_masks=true splits.train.{images=2,entities=50,relations=1}

# RS-MKSGG has boxes of floats, and a row for each image. Five test tiles repeat training tiles.
if [[ -e $build/libnesy-hdf5.so ]]; then
    check Ships format=vg150 dir="$work/ships" max_entities=256
    expect vocabulary.{class_count=30,predicate_count=52} splits.{train.images=5997,test.images=1304} \
        findings.{overlapping.count=5,surplus_entity.count=470}
else
    echo "Ships: not checked, since this build has no HDF5"
    [[ -z ${NO_SKIPS:-} ]] || failed=1
fi

((failed == 0)) && echo "all counts agree"
