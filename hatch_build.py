"""Compiles the kernel with Cython during an install. With no C compiler, it stays plain Python."""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

KERNEL = Path("searchstore", "kernel")
DIRECTIVES = {"boundscheck": True, "wraparound": False, "initializedcheck": False, "cdivision": True}


class KernelHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = Path(tempfile.mkdtemp())
        is_editable = version == "editable"
        if is_editable:  # A compiled module would hide a later edit of its source.
            for stale in (*KERNEL.glob("*.so"), *KERNEL.glob("*.pyd")):
                stale.unlink()
        try:
            modules = compile_kernel(self._scratch)
        except (Exception, SystemExit) as error:
            print(f"searchstore: the kernel was not compiled, so searches will be slower: {error}", file=sys.stderr)
            return
        for module in modules:
            if is_editable:
                shutil.copy(module, KERNEL)
            else:
                build_data["force_include"][str(module)] = (KERNEL / module.name).as_posix()
                build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self._scratch)


def compile_kernel(scratch: Path) -> list[Path]:
    from Cython.Build import cythonize
    from setuptools import Distribution, Extension

    flags = [] if sys.platform == "win32" else ["-O2", "-g0"]
    extensions = [
        Extension(".".join(source.with_suffix("").parts), [str(source)], extra_compile_args=flags)
        for source in sorted(KERNEL.glob("[a-z]*.py"))
    ]
    translated = cythonize(extensions, build_dir=str(scratch), compiler_directives=DIRECTIVES, quiet=True)
    build = Distribution({"ext_modules": translated}).get_command_obj("build_ext")
    build.build_lib = build.build_temp = str(scratch)
    build.parallel = os.process_cpu_count()
    build.ensure_finalized()
    build.run()
    return [*map(Path, build.get_outputs())]
