"""How a command or a suite ends: one line that says why, and an exit status."""

import contextlib
import errno
import os
import sys
import traceback
from collections.abc import Callable

from opsuite.errors import CannotRun, InputError, printable


def status_of(command: Callable[[], int]) -> int:
    """What `command` returns, or the status for what it raises. That is never 1, which means a finding."""
    try:
        status = command()
        sys.stdout.flush()
        return status
    except InputError as error:
        return stop(2, str(error))
    except CannotRun as error:
        return stop(3, str(error))
    except OSError as error:
        # Every other write names its file.
        unnamed = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and not error.filename
        return stop(3, f"cannot write to stdout: {error.strerror}" if unnamed else str(error))
    except KeyboardInterrupt:
        return stop(3, "interrupted")
    except Exception:
        return stop(3, f"it hit a bug of its own; please report this:\n{traceback.format_exc().rstrip()}")


def stop(status: int, message: str = "") -> int:
    """Says `message` after all other output, and returns `status`."""
    for stream, text in ((sys.stdout, ""), (sys.stderr, message and f"opsuite: {printable(message)}\n")):
        try:
            print(text, end="", file=stream, flush=True)
        except OSError:  # Python would try again as it exits, and then exit with 120.
            with contextlib.suppress(OSError), open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())
    return status
