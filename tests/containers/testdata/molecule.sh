# shellcheck shell=bash source=tests/containers/testdata/common.sh
. "$DATA/common.sh"

# The image has no Python, so only Drover can pass.
tar -C root -c . | podman import -q - small
eval "$(drover links links)"
cp -r "$DATA/site" .
cd site
passes 'idempotence.*Successful' molecule test
