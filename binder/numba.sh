# Read by both postBuild and start, which must agree or numba ignores its cache.
#
# The cache is keyed on the CPU, and an image is built on one machine and run on others. So we
# compile for a level of x86-64 that cloud machines share. A CPU below that level would crash on
# such code, and is left to compile its own.
if grep --quiet --word-regexp avx2 /proc/cpuinfo; then
    export NUMBA_CPU_NAME=x86-64-v3
    export NUMBA_CPU_FEATURES=""
fi
