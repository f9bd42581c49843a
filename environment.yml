# All that building, running and testing nesy needs, but for CUDA. See docs/guide/getting-started.md.
name: nesy
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gcc=12 # the newest that every CUDA 12 and 13 accepts
  - gxx=12 # only for nvcc
  - conda-gcc-specs # programs find the environment's libraries without activation
  - binutils
  - sysroot_linux-64=2.28 # the glibc of RHEL 8, so that the build runs there and on all that is newer
  - make
  - pkg-config
  - openmpi # or mpich
  - openblas
  - libconfig
  - yajl
  - zlib
  - libpng
  - libjpeg-turbo
  - libtiff
  - libwebp-base
  - expat
  - hdf5
  - cunit
