"""The peak memory of a process. Peers in environments of their own use this too."""

import re
from pathlib import Path


def peak_mb(pid="self"):
    """Not by `getrusage`, whose figure a process inherits from the one that started it."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
