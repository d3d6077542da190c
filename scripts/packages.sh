# shellcheck shell=bash
# The Debian 12 packages that each job needs, for the other scripts to source.

declare -A PACKAGES=(
	[build]="make clang bpftool pkg-config libc6-dev libbpf-dev libdw-dev libelf-dev
		libglib2.0-dev libiberty-dev libjansson-dev liblzma-dev zlib1g-dev
		libprotobuf-c-dev protobuf-c-compiler libsqlite3-dev libncurses-dev"
	[demo]="python3"
	# luajit2 shares its library with nginx's Lua module; luajit conflicts with it.
	[test]="gcc g++ libclang-rt-dev python3 python3-pytest golang-go perl libwww-perl luajit2
		nginx libnginx-mod-http-lua nodejs redis-server procps util-linux lld tmux
		zsh dpkg-dev groff-base musl-tools openssl dwz debuginfod xz-utils chromium chromium-driver python3-selenium"
	[guest]="qemu-system-x86 busybox-static kmod xz-utils zstd"
	[bench]="g++ python3 golang-go libbpf-tools linux-perf nginx postgresql redis-server util-linux wrk"
	[lint]="clang-format clang-tidy shellcheck flake8 mypy"
)

die() {
	echo "$0: $*" >&2
	exit 1
}

# Debian starts a server as it installs it, unless policy-rc.d forbids that.
install_without_starting() (
	policy=/usr/sbin/policy-rc.d
	if [ ! -e $policy ]; then
		trap 'rm -f $policy' EXIT
		printf '#!/bin/sh\nexit 101\n' >$policy
		chmod +x $policy
	fi
	DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -qq \
		--no-install-recommends --no-remove "$@" </dev/null >/dev/null
)

# install_packages JOB...: installs whatever those jobs lack, and says so.
install_packages() {
	local job package missing=()

	if ! command -v dpkg-query >/dev/null; then
		echo "$0: this is not Debian, so nothing is installed; see scripts/packages.sh" >&2
		return
	fi
	for job; do
		for package in ${PACKAGES[$job]}; do
			[[ $(dpkg-query -Wf '${db:Status-Abbrev}' "$package" 2>/dev/null) == *ii* ]] ||
				missing+=("$package")
		done
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	[ $EUID = 0 ] || die "missing packages: ${missing[*]}; run it with sudo to install them"

	echo "$0: installing ${missing[*]}" >&2
	apt-get update -qq >&2 || echo "$0: apt-get update failed; trying the lists at hand" >&2
	install_without_starting "${missing[@]}" || die "apt-get could not install ${missing[*]}"
	# Nor may a server that only the tests need start at the next boot.
	for package in "${missing[@]}"; do
		if [ -x "/etc/init.d/$package" ] && [[ $package == @(nginx|redis-server) ]]; then
			update-rc.d "$package" disable >/dev/null 2>&1
		fi
	done
}

# Builds as the checkout's owner, so that sudo leaves no files of root's in it.
make_as_owner() {
	if [ $EUID = 0 ] && [ "$(stat -c %u .)" = "${SUDO_UID:-}" ]; then
		setpriv --reuid "$SUDO_UID" --regid "$SUDO_GID" --init-groups make -s "$@"
	else
		make -s "$@"
	fi
}
