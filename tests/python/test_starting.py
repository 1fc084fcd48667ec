"""What a start costs."""

import subprocess
import sys

from recsys_stream.warmup import warm_up

_PROGRAM = """
import sys, numba, numpy
from recsys_stream.warmup import warm_up
warm_up()
assert "numba.np.linalg" not in sys.modules
assert numba.njit(lambda values: values @ values)(numpy.ones(3)) == 3
"""


def test_cached_kernels_load_without_numbas_compiler_which_still_works_afterwards():
    warm_up()
    subprocess.run([sys.executable, "-c", _PROGRAM], check=True)
