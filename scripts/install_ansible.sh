#!/usr/bin/env bash
# Installs an Ansible for the tests, where their throwaway accounts can read it. As root, after `make lint`.
# With no argument, it is the `ansible` package that results are compared with; with a series such as 2.16, that core.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

folder=/opt/provision-ansible${1:+-$1} python=python3
case ${1:-} in
  "") packages=(ansible==12.3.0 ansible-core==2.19.15 jmespath netaddr passlib) ;;
  2.2?) packages=("ansible-core==$1.*") python=/opt/provision-py312/bin/python ;;
  *) packages=("ansible-core==$1.*") ;;
esac
[ ! -e "$folder/installed" ] || exit 0
"$python" -m venv --clear --without-pip "$folder"
# Compiling the collections' 20,000 files would take a minute.
.venv/bin/python -m pip --python "$folder/bin/python" install --quiet --no-compile "${packages[@]}"
touch "$folder/installed"
