"""Compiles the kernel with Cython during an install. With no C compiler, it stays plain Python."""

import re
import shutil
import sys
import tempfile
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

KERNEL = Path("searchstore", "kernel")
OWN_IMPORT = re.compile(r"^from searchstore\.kernel\.(\w+) import .*$", re.MULTILINE)
DIRECTIVES = {
    "boundscheck": True,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,
}


class KernelHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = Path(tempfile.mkdtemp())
        is_editable = version == "editable"
        if is_editable:  # A compiled module would hide a later edit of its source.
            for stale in (*KERNEL.glob("*.so"), *KERNEL.glob("*.pyd")):
                stale.unlink()
        try:
            module = compile_kernel(self._scratch)
        except (Exception, SystemExit) as error:
            print(f"searchstore: the kernel was not compiled, so searches will be slower: {error}", file=sys.stderr)
            return
        if is_editable:
            shutil.copy(module, KERNEL)
        else:
            build_data["force_include"][str(module)] = (KERNEL / module.name).as_posix()
            build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self._scratch)


def compile_kernel(scratch: Path) -> Path:
    from Cython.Build import cythonize
    from setuptools import Distribution, Extension

    source = scratch / "_compiled.py"
    source.write_text(joined_sources(), "utf-8")
    # The checks of indexes make small functions look large, and the compiler would not inline them.
    flags = [] if sys.platform == "win32" else ["-O2", "-g0", "-finline-limit=600"]
    extension = Extension("searchstore.kernel._compiled", [str(source)], extra_compile_args=flags)
    translated = cythonize([extension], compiler_directives=DIRECTIVES, quiet=True)
    build = Distribution({"ext_modules": translated}).get_command_obj("build_ext")
    build.build_lib = build.build_temp = str(scratch)
    build.ensure_finalized()
    build.run()
    return Path(build.get_outputs()[0])


def joined_sources() -> str:
    """The kernel's files as one, each after those that it imports, and without those imports."""
    sources = {path.stem: path.read_text("utf-8") for path in sorted(KERNEL.glob("[a-z]*.py"))}
    order = TopologicalSorter({name: OWN_IMPORT.findall(text) for name, text in sources.items()}).static_order()
    return "".join(OWN_IMPORT.sub("", sources[name]) for name in order)
