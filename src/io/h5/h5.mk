# The HDF5 plug-in, for VG150. `make` builds it if pkg-config finds HDF5; HDF5=no leaves it out.
HDF5_PACKAGE ?= hdf5
export HDF5 HDF5_PACKAGE # for tools/setup.sh
H5_PLUGIN := $(BUILD)/libnesy-hdf5.so

ifeq ($(if $(filter no,$(HDF5)),,$(call pkg_config,--exists $(HDF5_PACKAGE) 2>/dev/null && echo found)),found)
H5_CFLAGS := $(call library_flags,--cflags,$(HDF5_PACKAGE)) -DNS_HAVE_HDF5
H5_LIBS := $(call library_flags,--libs,$(HDF5_PACKAGE))

$(BUILD)/nesy $(LIBRARY) $(BUILD)/unit-tests: | $(H5_PLUGIN)

$(H5_PLUGIN): src/io/h5/plugin.c $(call objects,src/core/error.c) src/io/h5.h src/core/memory.h
	@mkdir -p $(@D)
	@echo "link $@"
	@$(COMPILE) $(H5_CFLAGS) -shared -Wl,-Bsymbolic $(LDFLAGS) -o $@ $(filter-out %.h,$^) $(H5_LIBS)

# The test writes its own files. Depending on the plug-in rebuilds it once HDF5 has arrived.
$(BUILD)/obj/tests/data/scenes/formats/test_vg150.o: $(H5_PLUGIN)
$(BUILD)/obj/tests/data/scenes/formats/test_vg150.o: private COMPILE += $(H5_CFLAGS)
$(BUILD)/unit-tests: private LIBS += $(H5_LIBS)
tidy/src/io/h5/plugin.c tidy/tests/data/scenes/formats/test_vg150.c: TIDY_LANGUAGE.c += $(H5_CFLAGS)
else
tidy/src/io/h5/plugin.c:
	@echo 'not linted without HDF5: src/io/h5/plugin.c'
endif
