#!/bin/bash
# Builds Slurm's scrontab as the file $1, from Debian's source and against the installed library. Nothing is installed.
set -euo pipefail
umask 022
work=$(mktemp -d "$1.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"

# The machine's own sources, as sources of source packages, with lists of their own.
mkdir -p parts lists/partial include/slurm
sed 's/^Types: deb$/Types: deb-src/' /etc/apt/sources.list.d/debian.sources > parts/debian.sources
apt=(apt-get -qq -o APT::Sandbox::User=root -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$work/parts"
  -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work")
"${apt[@]}" update
"${apt[@]}" source --download-only slurm-wlm > /dev/null
version=$(dpkg-query -W -f '${source:Upstream-Version}' slurm-client)
tar -xf "slurm-wlm_$version.orig.tar.gz" --strip-components=1 --wildcards '*/slurm/*.h' '*/src/*.h' '*/src/scrontab'

# All that these few files need of what `configure` would write.
IFS=. read -r major minor micro <<< "$version"
echo "#define SLURM_VERSION_NUMBER $((major << 16 | 10#$minor << 8 | micro))" > include/slurm/slurm_version.h
printf '#define %s 1\n' _GNU_SOURCE NDEBUG HAVE_STRLCPY > include/config.h
library=$(dirname "$(dpkg -L slurm-wlm-basic-plugins | grep '/libslurmfull.so$')")
cd src/scrontab
gcc -w -I"$work/include" -I"$work" ./*.c -Wl,-z,noexecstack,-b,binary,default_crontab.txt,usage.txt,-b,default \
  -rdynamic -L"$library" -Wl,-rpath,"$library" -lslurmfull -o scrontab
mv scrontab "$1"
