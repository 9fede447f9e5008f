# What the shell benchmarks share. It is sourced.
# shellcheck shell=bash

# Prints the microseconds that a command takes.
timed() {
  local began=${EPOCHREALTIME//[.,]/}
  "$@" >/dev/null
  echo $((${EPOCHREALTIME//[.,]/} - began))
}

# Prints the median of a file of numbers.
median() { sort -n "$1" | awk '{ all[NR] = $1 } END { print all[int(NR / 2) + 1] }'; }

# Prints the medians of two such files, each after its name, and their ratio.
compare() {
  awk -v names="$1,$2" -v first="$(median "$1")" -v second="$(median "$2")" 'BEGIN {
    split(names, name, ",")
    printf "%s %.1f ms, %s %.1f ms, ratio %.2f\n", name[1], first / 1000, name[2], second / 1000, first / second
  }'
}
