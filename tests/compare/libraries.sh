# Sourced by the comparisons: finds the two libraries, and builds programs that run on either.
# shellcheck shell=bash disable=SC2034 # the variables are for the script that sources this

here=$(dirname -- "$(realpath -- "${BASH_SOURCE[0]}")")
root=$(realpath -- "$here/../..")
work=$(mktemp -d)
trap 'rm -rf -- "$work"' EXIT

# The reference has no GPU, and its oneDNN kernels differ from its own in corner cases.
export OPYARD_GPU=off TF_ENABLE_ONEDNN_OPTS=0 TF_CPP_MIN_LOG_LEVEL=2
compile_c=("${CC:-cc}" -std=c11 -D_GNU_SOURCE -pthread "-I$root/include")

fail() {
  echo "$*" >&2
  exit 1
}

skip() {
  echo "Skipped: $*"
  exit 77
}

find_reference() {
  prefix=$("$root/scripts/reference" --find "$1") ||
    skip "the reference is not installed; 'scripts/reference $1' installs it"
}

use_compat() {
  compat=$(realpath -- "$1")
  if grep -qE ' U __(asan|tsan)_' < <(nm -Du "$compat/libtensorflow.so.2"); then
    skip "a program built for libtensorflow cannot load a sanitizer build"
  fi
}

# No run path goes into these programs, so LD_LIBRARY_PATH alone chooses their library.
use_libtensorflow() {
  find_reference tensorflow
  link=("-L$prefix/lib" -ltensorflow -ltensorflow_framework '-Wl,--allow-shlib-undefined')
}

# require_libraries FOLDER PROGRAM: fails unless the loader takes FOLDER's libraries.
require_libraries() {
  local folder=$1 found=0 name path
  while read -r name _ path _; do
    [[ $name == libtensorflow* ]] || continue
    [[ $path -ef $folder/$name ]] || fail "$2 loads $path instead of $folder/$name"
    found=1
  done < <(LD_LIBRARY_PATH=$folder ldd "$2")
  ((found)) || fail "$2 loads no library from $folder"
}
