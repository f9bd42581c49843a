# shellcheck shell=bash disable=SC2154
# Shared file systems: some have no locks, and their files change owners and modes.

# ENOLCK from NFS, ENOSYS from Lustre, and the kernel's own ENOTSUPP.
test_hdf5_opens_where_nothing_can_be_locked() {
    [[ -f $build/libnesy-hdf5.so ]] || skip "built without HDF5"
    cc -shared -fPIC -o "$work/flock.so" tests/io/failing_flock.c
    unset HDF5_USE_FILE_LOCKING
    for number in 37 38 524; do
        ASAN_OPTIONS=verify_asan_link_order=0 FLOCK_ERRNO=$number LD_PRELOAD=$work/flock.so "$build/unit-tests" vg150 1
    done
}

test_the_cache_of_pictures_follows_their_bytes_and_not_their_modes() {
    "$build/sample-manifest" "$sample" train "$work/train.csv" 300 0,0=0 0,1=1 1,0=1 1,1=2
    printf '%s\n' 'data = { format = "manifest"; train = "train.csv"; cache = "cache"; };' \
        'knowledge = { objects = 2; concepts = { digit = 2; }; label = "digit[0] + digit[1]"; };' >"$work/own.cfg"
    entries() { stat -c '%n %i' "$work"/cache/*; }
    nesy 0 check "$work/own.cfg"
    local before picture
    before=$(entries)
    chmod -R go-r "$work/pictures"
    nesy 3 check "$work/own.cfg"
    [[ $(entries) == "$before" ]]

    # The same size and time: only a byte after the picture's end tells the two apart.
    picture=$work/$(tail -n 1 "$work/train.csv" | cut -d, -f2)
    for byte in a b; do
        before=$(entries)
        truncate -s 4000 "$picture"
        echo $byte >>"$picture"
        touch -d @1 "$picture"
        nesy 0 check "$work/own.cfg"
        [[ $(entries) != "$before" && $(entries | wc -l) == $(wc -l <<<"$before") ]]
    done
}
