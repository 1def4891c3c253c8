# SPDX-License-Identifier: MIT
"""A clean run on the debug kernel means something only if its checkers can fail one.

`make test-debug-kernel` names this file, so that `make test` never builds that kernel.
"""


def test_each_checker_reports_a_careless_driver(muntin, cache, build_module):
    module = build_module("careless", cache / "kernels" / "debug")
    result = muntin("vm", "--kernel", "debug", "--module", module, "echo", "ran", text=True)
    assert (result.returncode, result.stdout) == (1, "ran\n")
    report = result.stderr.split("kernel reported a fault")[1]
    assert "possible circular locking dependency" in report
    assert "device driver tries to free DMA memory it has not allocated" in report
    assert "KASAN: slab-use-after-free" in report
    assert "leak_memory" in report.split("kmemleak found")[1]
