import os
import platform
import sys

from tests.support.deployment import SCRIPTS, image_instructions, image_variables, render_chart, run

# Reports whether a kernel was loaded or compiled. The argument is the CPU that the machine seems to have.
KERNEL_USER = """
import sys
import llvmlite.binding
llvmlite.binding.get_host_cpu_name = lambda: sys.argv[1]
from recsys_stream.core.arrays.kernel import kernel

@kernel
def double(number):
    return 2 * number

assert double(21) == 42
print("loaded" if double.stats.cache_hits else "compiled")
"""


def test_dockerfile_passes_hadolint():
    run(SCRIPTS / "hadolint", "Dockerfile")


def test_chart_runs_as_the_images_user_who_is_not_root():
    context = render_chart()["Deployment/shop-worker"]["spec"]["template"]["spec"]["securityContext"]
    assert dict(image_instructions("final"))["USER"] == f"{context['runAsUser']}:{context['runAsGroup']}"
    assert context["runAsUser"] != 0


def test_kernels_of_the_build_machine_load_on_another_cpu_without_a_write(tmp_path):
    stage, builder, node = ("cpu-amd64", "x86-64", "nehalem")
    if platform.machine() != "x86_64":
        stage, builder, node = ("cpu-arm64", "generic", "cortex-a53")
    script, cache = tmp_path / "kernel_user.py", tmp_path / "cache"
    script.write_text(KERNEL_USER)
    environment = os.environ | image_variables(stage) | {"RECSYS_CACHE_DIR": str(cache)}

    def modification_times():
        return {path: path.stat().st_mtime_ns for path in cache.rglob("*")}

    assert run(sys.executable, script, builder, env=environment) == "compiled\n"
    after_build = modification_times()
    assert run(sys.executable, script, node, env=environment) == "loaded\n"
    assert modification_times() == after_build
