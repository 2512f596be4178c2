#!/bin/sh
# WANT_JSON
printf '{"got": %s}\n' "$(cat "$1")"
