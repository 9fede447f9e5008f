#!/usr/bin/env bash
# Builds the release archive for this machine in target/archives, and notes its checksum in SHA256SUMS.
#
#   contrib/release.sh                 with the embedded store
#   contrib/release.sh kubernetes      with this feature too
#   PROFILE=dev contrib/release.sh     unoptimized, to try the archive itself
set -euo pipefail
cd "$(dirname "$0")/.."

feature=${1-} profile=${PROFILE:-dist} target=${CARGO_TARGET_DIR:-target}
host=$(rustc -vV | sed -n 's/^host: //p')
# Linked statically, it runs on any Linux, and has nothing to load or relocate at its start.
static=()
[[ $host != *-linux-* ]] || static=(-Ctarget-feature=+crt-static -Crelocation-model=static)
cargo rustc --locked --profile "$profile" -p gc-cli --bin gc --features "$feature" -- ${static[@]+"${static[@]}"}
gc=$target/${profile/#dev/debug}/gc

name=gc-$("$gc" --version | cut -d' ' -f2)-$host${feature:+-$feature}
archives=$target/archives
tree=$archives/$name
rm -rf "$tree"
mkdir -p "$tree"/{bin,share/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d,gc}}
cp "$gc" "$tree/bin/gc"
strip "$tree/bin/gc"
"$gc" completion bash >"$tree/share/bash-completion/completions/gc"
"$gc" completion zsh >"$tree/share/zsh/site-functions/_gc"
"$gc" completion fish >"$tree/share/fish/vendor_completions.d/gc.fish"
"$gc" man-pages "$tree/share/man/man1"
# Only what is tracked, so that no state of a city that has run gets in.
git ls-files -z LICENSE README.md proofs/README.md docs examples contrib |
  tar --null -T - -cf - | tar -xf - -C "$tree/share/gc"
sed 's|%h/.cargo/bin/gc|%h/.local/bin/gc|' contrib/gc@.service >"$tree/share/gc/contrib/gc@.service"

cd "$archives"
tar -czf "$name.tar.gz" "$name"
rm -r "$name"
shasum -a 256 gc-*.tar.gz >SHA256SUMS
echo "$PWD/$name.tar.gz"
