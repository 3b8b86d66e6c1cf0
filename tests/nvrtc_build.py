"""Compile every kernel with NVRTC, as CuPy would on a GPU, and print what came out as JSON.

It needs the real CuPy but no GPU, so it runs in its own process. The calls are private to CuPy.
"""

import io
import json
import re

from cupy._core.core import assemble_cupy_compiler_options
from cupy.cuda.compiler import _NVRTCProgram

from gpucart.engine.cuda import sources

ARCHITECTURES = (75, 80, 90, 120)


def build(file, method, *more):
    options = assemble_cupy_compiler_options(sources.options())
    options += ("-ftz=true", "--device-as-default-execution-space", *more)
    log = io.StringIO()
    output, _ = _NVRTCProgram(sources.code(file), file, method=method).compile(options, log)
    return output, log.getvalue()


def resources(log):
    """Registers, spilled bytes and static shared bytes by kernel, from the assembler's log."""
    found = {}
    for name, text in re.findall(r"(?s)Compiling entry function '(\w+)'(.*?Used [^\n]*)", log):
        shared = re.search(r"(\d+) bytes smem", text)
        found[name] = {
            "registers": int(re.search(r"Used (\d+) registers", text)[1]),
            "spilled": int(re.search(r"(\d+) bytes spill stores", text)[1]),
            "shared": int(shared[1]) if shared else 0,
        }
    return found


def main():
    report = {"ptx": {}, "warnings": [], "kernels": {a: {} for a in ARCHITECTURES}}
    for file in sorted({signature.file for signature in sources.signatures().values()}):
        ptx, _ = build(file, "ptx", "-arch=compute_90")
        report["ptx"][file] = sorted(set(re.findall(r"(?m)^\s+([a-z][\w.]+)\s", ptx.decode())))
        for architecture in ARCHITECTURES:
            _, log = build(file, "cubin", f"-arch=sm_{architecture}", "--ptxas-options=-v")
            report["kernels"][architecture] |= resources(log)
            report["warnings"] += [line for line in log.splitlines() if "warning" in line]
    print(json.dumps(report))


if __name__ == "__main__":
    main()
