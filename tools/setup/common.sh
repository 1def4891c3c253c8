# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# What the set-up scripts share: the user's cache, its lock, and a private apt
# state, with which any user can download and unpack Debian's signed packages
# without installing them or touching the machine's sources.

cache=${MUNTIN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/muntin}

say() {
	printf 'muntin: %s\n' "$*" >&2
}

die() {
	say "$@"
	exit 1
}

# Prints the Debian release whose programs this machine runs.
host_suite() {
	local suite
	suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
	case $suite in
	bookworm | trixie) echo "$suite" ;;
	*) die "set-up knows Debian 12 and 13, and this machine is neither (see docs/install.md)" ;;
	esac
}

# Prints where a kernel tree leaves the image that QEMU boots.
kernel_image() {
	case $(uname -m) in
	x86_64) echo arch/x86/boot/bzImage ;;
	*) echo arch/arm64/boot/Image ;;
	esac
}

# Prints the files that muntin.ko is built from, in the source tree's root.
driver_sources() {
	find Kbuild driver uapi -type f \( -name '*.[ch]' -o -name '*.sh' -o -name 'Kbuild*' \) \
		! -name '*.mod.c' | LC_ALL=C sort
}

# Holds the lock on one item of the cache until unlock, or the script's end.
lock() {
	mkdir -p "$cache/locks"
	exec 9>"$cache/locks/$1"
	flock -n 9 || { say "waiting for another process that is preparing $1" && flock 9; }
}

unlock() {
	exec 9>&-
}

# Makes $stage, which is removed unless publish moves it. A killed script thus
# never leaves half an item, and the next one clears what it did leave.
begin() {
	stage=$cache/partial/$1
	rm -rf "$stage"
	mkdir -p "$stage/item"
	trap 'rm -rf "$stage"' EXIT
}

# Ends the script if an item is in the cache already. Otherwise locks it, and begins.
begin_unless_cached() {
	[ ! -e "$cache/$1" ] || exit 0
	lock "${1//\//-}"
	[ ! -e "$cache/$1" ] || exit 0
	begin "${1//\//-}"
}

publish() {
	mkdir -p "$(dirname "$1")"
	rm -rf "$1"
	mv "$stage/item" "$1"
}

# Prints the address of the first of the machine's apt sources that has one of the suites given.
configured_mirror() {
	local suites
	suites=$(IFS='|' && echo "$*")
	# shellcheck disable=SC2016 # apt expands these
	apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' 'Component: main' |
		awk -v suites="^($suites)\$" '$1 ~ suites && !found++ { print $2 }'
}

source_line() {
	local suite=$1 host variable=MUNTIN_MIRROR suffix='' mirror
	if [[ $suite == *-security ]]; then
		variable=MUNTIN_SECURITY_MIRROR suffix=-security
	fi
	host=$(host_suite)
	mirror=${!variable:-$(configured_mirror {"$host",stable,oldstable}"$suffix")}
	[ -n "$mirror" ] || die "apt's sources name no mirror for $suite; set $variable"
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
}

# Starts the private apt state on the suites given. It sees no package as installed.
apt_open() {
	local suite state=$stage/apt
	mkdir -p "$state"/{lists/partial,archives/partial,empty}
	: >"$state/status"
	for suite; do
		source_line "$suite"
	done >"$state/sources.list"
	cat >"$state/apt.conf" <<-END
		#clear APT::Update::Pre-Invoke;
		#clear APT::Update::Post-Invoke;
		#clear APT::Update::Post-Invoke-Success;
		#clear APT::Architectures;
		APT::Architectures { "$(dpkg --print-architecture)"; };
		APT::Default-Release "";
		APT::Install-Recommends "false";
		APT::Sandbox::User "$(id -un)";
		APT::Update::Error-Mode "any";
		Acquire::Languages "none";
		Acquire::Retries "3";
		Dir::Cache "$state";
		Dir::Cache::pkgcache "pkgcache.bin";
		Dir::Etc::Preferences "$state/status";
		Dir::Etc::PreferencesParts "$state/empty";
		Dir::Etc::SourceList "$state/sources.list";
		Dir::Etc::SourceParts "$state/empty";
		Dir::State "$state";
		Dir::State::status "$state/status";
	END
	private apt-get -qq update
}

private() {
	"$1" -c "$stage/apt/apt.conf" "${@:2}"
}

# Prints the direct dependencies of a package that match a pattern.
apt_dependencies() {
	private apt-cache depends "$1" | awk -v pattern="$2" '/Depends:/ && $2 ~ pattern { print $2 }'
}

# Downloads packages alone; apt_download_all takes what they depend on too.
apt_download() {
	(cd "$stage/apt/archives" && private apt-get -qq download "$@")
}

apt_download_all() {
	private apt-get -qq install --download-only --yes "$@"
}

# Unpacks all that was downloaded into a folder laid out as Debian's merged /usr.
apt_unpack() {
	local name package
	for name in bin sbin lib lib64; do
		mkdir -p "$1/usr/$name"
		ln -sfn "usr/$name" "$1/$name"
	done
	for package in "$stage"/apt/archives/*.deb; do
		dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink --no-same-owner -C "$1"
		rm "$package"
	done
}

# Unpacks Linux 6.12's source into $stage/item: all of it, or only the files named.
unpack_kernel_source() {
	local suite name=linux-source-6.12
	suite=$(host_suite)
	apt_open "$suite" "$suite-security"
	apt_download $name
	apt_unpack "$stage/package"
	xz --decompress --stdout --threads=0 "$stage/package/usr/src/$name.tar.xz" |
		tar -x --no-same-owner --strip-components=1 -C "$stage/item" "${@/#/$name/}"
}
