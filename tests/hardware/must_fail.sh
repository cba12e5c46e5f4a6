#!/usr/bin/env bash
# must_fail.sh WORDS COMMAND...
# Passes only if the command ends with status 1 and says those words. CTest can ask for either, but
# not for both.
words=$1
output=$("${@:2}" 2>&1)
status=$?
echo "$output"
[ $status = 1 ] || { echo "The status is $status, not 1." && exit 1; }
[[ $output == *"$words"* ]] || { echo "It did not say '$words'." && exit 1; }
