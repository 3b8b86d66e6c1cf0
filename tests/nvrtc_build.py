"""Compile every kernel with NVRTC, as CuPy would on a GPU, and print what came out as JSON.

It needs the real CuPy but no GPU, so it runs in its own process. The calls are private to CuPy.
"""

import io
import json
import re
import subprocess
import tempfile
from importlib.metadata import files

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


def disassemble(cubin):
    """Its instructions, and the place of each label among them."""
    (tool,) = (path for path in files("nvidia-cuda-nvdisasm") if path.name == "nvdisasm")
    with tempfile.NamedTemporaryFile() as file:
        file.write(cubin + b"\0")  # CuPy cuts the last byte
        file.flush()
        text = subprocess.check_output([tool.locate(), "-c", file.name], text=True)
    instructions, labels = [], {}
    for label, instruction in re.findall(r"(?m)^(?:(\.L_x_\d+):|\s+/\*\w+\*/\s+(.*?);)", text):
        if label:
            labels[label] = len(instructions)
        else:
            instructions.append(instruction)
    return instructions, labels


def scan_lengths(instructions, labels):
    """Instructions a row in the subtree scans that are compiled for one criterion.

    Those are the innermost loops that read shared memory and compare gains to within 2^-40. The
    two divisions that settle a near tie are jumped over, and not counted.
    """
    jumps = [
        (place, labels[target[1]])
        for place, instruction in enumerate(instructions)
        if (target := re.search(r"BRA.*(\.L_x_\d+)", instruction))
    ]
    loops = [(first, last) for last, first in jumps if first <= last]
    lengths = []
    for first, last in loops:
        body = instructions[first : last + 1]
        is_innermost = not any(first < inner <= end < last for inner, end in loops)
        if is_innermost and all(word in "".join(body) for word in ("LDS", "9.0949470177")):
            skipped, jump = max((to - at - 1, at) for at, to in jumps if first <= at < to <= last)
            assert "CALL" in "".join(instructions[jump:][:skipped])
            lengths.append(len(body) - skipped)
    return sorted(lengths)


def machine_code(file, cubin):
    instructions, labels = disassemble(cubin)

    def count(pattern):
        return sum(bool(re.search(pattern, instruction)) for instruction in instructions)

    return {
        "instructions": len(instructions),
        "generic accesses": count(r"\b(LD|ST)\.E"),
        "vector loads": count(r"\bLDG\.E\.128"),
        "scans": scan_lengths(instructions, labels) if file == "subtrees.cu" else [],
    }


def main():
    report = {"ptx": {}, "sm_90": {}, "warnings": [], "kernels": {a: {} for a in ARCHITECTURES}}
    for file in sorted({signature.file for signature in sources.signatures().values()}):
        ptx, _ = build(file, "ptx", "-arch=compute_90")
        report["ptx"][file] = sorted(set(re.findall(r"(?m)^\s+([a-z][\w.]+)\s", ptx.decode())))
        for architecture in ARCHITECTURES:
            cubin, log = build(file, "cubin", f"-arch=sm_{architecture}", "--ptxas-options=-v")
            report["kernels"][architecture] |= resources(log)
            if architecture == 90 and file in ("histograms.cu", "subtrees.cu"):
                report["sm_90"][file] = machine_code(file, cubin)
            report["warnings"] += [line for line in log.splitlines() if "warning" in line]
    print(json.dumps(report))


if __name__ == "__main__":
    main()
