#!/bin/sh
# Builds the release files. Run it with `make dist`, which sets VERSION, LDFLAGS and NFPM.
# usage: dist.sh FOLDER OS/ARCH...
set -eu
umask 022
: "${VERSION:?}" "${LDFLAGS:?}" "${NFPM:?}"

top=$PWD
mkdir -p "$1"
dist=$(cd "$1" && pwd)
shift
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cp -R packaging/hooks "$stage"
mkdir "$stage/out"

# lay_out FOLDER OS ARCH PROGRAM...
lay_out() {
  dir=$1 os=$2 arch=$3
  shift 3
  mkdir -p "$dir/completions"
  for program; do
    GOOS=$os GOARCH=$arch go build -buildvcs=false -ldflags "$LDFLAGS" -o "$dir/" ./*/cmd/"$program"
    for shell in bash zsh fish; do
      "bin/$program" completion $shell >"$dir/completions/$program.$shell"
    done
  done
  cp -R docs examples "$dir"
  find . -maxdepth 1 \( -name README.md -o -name "LICENSE*" \) -exec cp {} "$dir" \;
}

for platform; do
  name=drover_${VERSION}_${platform%/*}_${platform#*/}
  echo "dist: $name"
  if [ "${platform%/*}" = linux ]; then
    lay_out "$stage/$name" linux "${platform#*/}" drover drover-agent
    cp packaging/agent.yml packaging/drover-agent.service packaging/drover-server.service scripts/install-agent.sh "$stage/$name"
    for config in "$top"/packaging/nfpm-*.yaml; do
      for format in deb rpm; do
        (cd "$stage/$name" && ARCH=${platform#*/} "$NFPM" package --config "$config" --packager $format --target "$stage/out" >/dev/null)
      done
    done
  else
    lay_out "$stage/$name" "${platform%/*}" "${platform#*/}" drover
  fi
  tar -C "$stage" --owner=0 --group=0 --numeric-owner -czf "$stage/out/$name.tar.gz" "$name"
done

(cd "$stage/out" && sha256sum -- * >"$stage/SHA256SUMS")
# Left beside the new ones, an older release's files would make `--from dist` ambiguous.
rm -f "$dist"/drover[-_]*.deb "$dist"/drover-*.rpm "$dist"/drover_*.tar.gz
mv "$stage"/out/* "$stage/SHA256SUMS" "$dist"
