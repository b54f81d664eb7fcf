"""Shared libraries and extension modules that gcc builds, and packages that hold them."""

import subprocess
from pathlib import Path

from provision.sandbox.software import distribution
from tests.support.env_sites import rewrite
from tests.support.needs import need_program
from tests.support.packages import base_python

# The little of Python's stable ABI that a module needs, so that no headers have to be installed.
_MODULE = """
struct definition { long count; void *type, *init; long index; void *copy, *name, *doc; long size; void *rest[5]; };
void *PyModule_Create2(struct definition *, int), *PyImport_ImportModule(const char *);
void *PyObject_GetAttrString(void *, const char *), PyErr_SetString(void *, const char *);
long PyLong_AsLong(void *);
extern void *PyExc_ValueError;
static struct definition module = {1, 0, 0, 0, 0, "NAME", 0, -1};
void *PyInit_NAME(void) { BODY; return PyModule_Create2(&module, 3); }
"""


def library(path, source, *options, versions=None):
    """`versions` maps each version that it defines to its symbol."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    script = path.with_name("versions.map")
    if versions:
        script.write_text("".join(f"{version} {{ global: {symbol}; }};" for version, symbol in versions.items()))
        options = [*options, f"-Wl,--version-script={script}"]
    argv = [need_program("gcc"), "-shared", "-fPIC", "-o", path, f"-Wl,-soname,{path.name}", "-xc", "-", "-xnone"]
    subprocess.run([*argv, "-Wl,--no-as-needed", *options], input=source, text=True, check=True)
    script.unlink(missing_ok=True)
    return path


def extension(path, body="", *options):
    """`body` is C that runs as the module is imported."""
    return library(path, _MODULE.replace("NAME", Path(path).name.partition(".")[0]).replace("BODY", body), *options)


def install(folder, name, version, source="", requires=(), natives=()):
    """Lays a package out as pip does. `natives` are the names of files that are built into its folder."""
    for old in folder.glob(f"{name}-*.dist-info/*"):
        old.unlink()
    for old in folder.glob(f"{name}-*.dist-info"):
        old.rmdir()
    files = distribution(name, version, {f"{name}/__init__.py": source}, requires, installer="pip")
    for path, text in files.items():
        rewrite(folder / path, text + "".join(f"{name}/{one},,\n" for one in natives) * path.endswith("/RECORD"))
    return folder / name


def make_venv(site, *options):
    site.run(base_python(), "-m", "venv", "--without-pip", *options, site.prefix)
    return site.site_packages
