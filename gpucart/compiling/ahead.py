"""Helper processes that fill the cache, since Numba compiles one function at a time in each.

They run `gpucart.rehearsals`. Nothing depends on them: whatever they leave undone, the process
that needs it compiles itself.
"""

import atexit
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from gpucart.compiling import cache
from gpucart.compiling.locks import locked

_started: set[str] = set()


def compile_ahead(rehearsals: Sequence[str]) -> bool:
    """Whether it started a helper. It does not if this process or another live one has done so."""
    name, folder = rehearsals[0], cache.writable_folder()
    if name in _started or folder is None or not _can_start_python():
        return False
    with ExitStack() as stack, suppress(OSError):  # there may be no room for another process
        if stack.enter_context(locked(folder / f"{name}.lock", 0)):
            _started.add(name)
            helper = stack.enter_context(start_helper(rehearsals, subprocess.DEVNULL))
            stack.callback(helper.kill)
            atexit.register(stack.pop_all().close)
            return True
    return False


def _can_start_python() -> bool:
    """In a frozen program or a web server, `sys.executable` would start that again."""
    return Path(sys.executable or "").name.lower().startswith("python") and not hasattr(
        sys, "frozen"
    )


def start_helper(rehearsals: Sequence[str], errors: int) -> "subprocess.Popen[bytes]":
    """A new interpreter: `multiprocessing` would fork threads, or run the user's script again."""
    paths = [*map(str, sys.path), str(Path(__file__).parents[2])]
    settings = {
        "PYTHONPATH": os.pathsep.join(paths),
        "NUMBA_CACHE_DIR": cache.chosen_folder(),
        "OPENBLAS_NUM_THREADS": "1",
    }
    # Ctrl-C and Ctrl-Z are meant for the parent, which in a notebook lives on.
    apart: dict[str, Any] = {"process_group": 0}
    if sys.platform == "win32":
        apart = {"creationflags": subprocess.CREATE_NO_WINDOW}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "gpucart.rehearsals", *rehearsals],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=errors,
        env=os.environ | settings,
        **apart,
    )


def end_with_parent() -> None:
    """For a helper to call. However its parent ends, the pipe to standard input closes."""
    pipe = os.dup(0)
    with open(os.devnull) as nothing:  # on Windows, a read of standard input blocks some imports
        os.dup2(nothing.fileno(), 0)

    def wait() -> None:
        os.read(pipe, 1)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
