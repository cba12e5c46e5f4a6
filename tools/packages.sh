# Sourced by the other scripts.
# shellcheck shell=bash

# Installs those of the named Debian packages that are missing.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu, so nothing is installed. The equivalents of these are needed: $*" >&2
        return
    fi
    local missing=() package as_root=()
    for package in "$@"; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -x installed >/dev/null ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq || echo "The package lists could not all be updated" >&2
    # An older release may lack a package. The build then says which backend that costs.
    local offered=()
    for package in "${missing[@]}"; do
        if apt-cache show "$package" 2>/dev/null | grep '^Package:' >/dev/null; then
            offered+=("$package")
        else
            echo "This release has no package $package" >&2
        fi
    done
    [ ${#offered[@]} -gt 0 ] || return 0
    echo "Installing ${offered[*]}"
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${offered[@]}" >/dev/null
}

# Makes .deps/FOLDER from conda-forge's packages, unless an earlier call has. Fails without micromamba.
install_from_conda_forge() { # FOLDER PACKAGES...
    local folder=$PWD/.deps/$1
    shift
    [ ! -e "$folder/installed" ] || return 0
    command -v micromamba >/dev/null || return 1
    echo "Installing $* from conda-forge"
    micromamba create -q -y -p "$folder" --override-channels -c conda-forge "$@" >/dev/null &&
        touch "$folder/installed"
}

# Unpacks Debian's source packages into .deps/PACKAGE, unless they are there. They come from where
# apt gets the others, through lists of its own, so the system is left as it is and needs no root.
fetch_sources() ( # PACKAGES...
    missing=()
    for package in "$@"; do
        [ -d ".deps/$package" ] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    command -v apt-get >/dev/null || return 1
    echo "Fetching the source of ${missing[*]}"
    mkdir -p .deps
    work=$(mktemp -d "$PWD/.deps/sources.XXXXXX") && cd "$work" || return 1
    trap 'rm -rf "$work"' EXIT
    mkdir -p parts lists/partial
    for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
        [ ! -f "$file" ] || sed -E '/^deb-src /d; s/^deb /deb-src /; s/^Types:.*/Types: deb-src/' \
            "$file" >"parts/${file##*/}"
    done
    apt=(apt-get -qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$work/parts"
        -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work")
    # A repository that has no sources fails this, and does not matter.
    "${apt[@]}" update >log 2>&1 || true
    for package in "${missing[@]}"; do
        "${apt[@]}" source "$package" >>log 2>&1 || { cat log >&2 && return 1; }
        mv -T "$package"-*/ "../$package" || return 1
    done
)

# BLAKE3's C comes inside the package of its Rust crate, which would install many others.
fetch_blake3() (
    [ ! -d .deps/blake3 ] || return 0
    echo "Fetching the source of BLAKE3"
    mkdir -p .deps
    work=$(mktemp -d "$PWD/.deps/blake3.XXXXXX") && cd "$work" || return 1
    trap 'rm -rf "$work"' EXIT
    apt-get -qq download librust-blake3-dev >log 2>&1 || { cat log >&2 && return 1; }
    dpkg-deb -x ./*.deb . && mv -T usr/share/cargo/registry/blake3-*/ ../blake3
)

# Unpacks packages of another suite of Debian 12's mirror into .deps/FOLDER, unless they are there.
# What they depend on comes too: from a later release all of it, and otherwise what is not installed.
unpack_packages() ( # FOLDER RELEASE PACKAGES..., which come from that release's backports
    folder=$PWD/.deps/$1 release=$2
    shift 2
    [ ! -d "$folder" ] || return 0
    echo "Unpacking $* from $release-backports"
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' |
        sed -n 's/ bookworm$//p' | sort -u | tail -n 1)
    work=$(mktemp -d "$folder.XXXXXX") && cd "$work" || return 1
    trap 'rm -rf "$work"' EXIT
    mkdir -p parts lists/partial archives/partial
    printf 'deb %s %s main\n' "$mirror" "$release" "$mirror" "$release-backports" >parts/debian.list
    if [ "$release" = bookworm ]; then cp /var/lib/dpkg/status status; else touch status; fi
    apt=(apt-get -qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$work/parts"
        -o "Dir::State::Lists=$work/lists" -o "Dir::State::status=$work/status" -o "Dir::Cache=$work"
        -o "Dir::Cache::Archives=$work/archives" -o Debug::NoLocking=true)
    { "${apt[@]}" update &&
        "${apt[@]}" install -y --download-only --no-install-recommends -t "$release-backports" "$@"
    } >log 2>&1 || { cat log >&2 && return 1; }
    for file in archives/*.deb; do
        dpkg-deb -x "$file" root || return 1
    done
    mv root "$folder"
)

# What the build needs, the two loaders, and drivers that work without a GPU.
install_build_packages() {
    install_packages build-essential cmake libxxhash-dev libcjson-dev libzstd-dev libhwloc-dev \
        glslang-tools libvulkan-dev libvulkan-volk-dev mesa-vulkan-drivers libegl1 \
        ocl-icd-opencl-dev pocl-opencl-icd clang-14 zlib1g-dev
}
