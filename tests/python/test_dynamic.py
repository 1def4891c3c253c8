# SPDX-License-Identifier: MIT
"""Programs whose course depends on data: their results, their costs and their failures."""

import muntin
import pytest
import support
import torch
import torch.nn.functional as F
from suites import dynamic
from torch._higher_order_ops import scan, while_loop


@pytest.fixture(autouse=True)
def _trace_recurrent_modules():
    with torch._dynamo.config.patch(allow_rnn=True), torch.no_grad():
        yield


@pytest.mark.parametrize("route", ["backend", pytest.param("package", marks=pytest.mark.full)])
@pytest.mark.parametrize("name", dynamic.CASES)
def test_program(name, route):
    model, *calls = dynamic.CASES[name]()
    support.check_calls(model, calls, getattr(support, f"through_{route}"))


def cycles(model, calls, route=support.through_package):
    return [run["cycles"] for run in support.check_calls(model, calls, route)]


def line_of(function, offset):
    return f"test_dynamic.py:{function.__code__.co_firstlineno + offset}"


@pytest.mark.parametrize("twice", [False, True])
def test_a_scan_that_pytorch_exports_wrongly_is_refused(twice, tmp_path):
    def model(copy):
        def fn(x, rows):
            def turn(state, row):
                h, c = state
                return (h + row * (1 if twice else x), c * 3), h.tanh() + c

            return scan(turn, (copy(x), x if twice else x * 2), rows)[1]

        return fn

    inputs = torch.randn(2), torch.randn(3, 2)
    with pytest.raises(muntin.CompileError, match=r"(?s)clone\(\).*return scan\("):
        muntin.export(model(lambda x: x), inputs, tmp_path / "m.pt2")
    support.check_calls(model(torch.clone), [inputs], support.through_package)
    support.check_calls(model(lambda x: x), [inputs], support.through_backend)


def test_derivatives_compile_to_a_file():
    layer = torch.nn.Linear(3, 2)

    def loss(weights, row):
        return torch.func.functional_call(layer, weights, row).tanh().square().sum()

    def fn(x):
        weights = dict(layer.named_parameters())
        return (
            torch.vmap(torch.func.grad(loss), (None, 0))(weights, x),
            torch.func.hessian(loss, 1)(weights, x[0]),
            torch.func.jvp(lambda rows: rows @ layer.weight.T, (x,), (x.cos(),)),
        )

    support.check_calls(fn, [(torch.randn(4, 3),)], support.through_package)


def test_an_export_that_fails_inside_vmap_leaves_pytorch_usable(tmp_path):
    checked, *_ = dynamic.CASES["python_assert_on_a_tensor"]()

    def fn(x):
        x = checked(x)  # only Dynamo reads an assert, and its trace then fails in the gradient
        return torch.vmap(torch.func.grad(lambda row: (row @ x.T).tanh().sum()))(x)

    with pytest.raises(muntin.CompileError, match="depends on data"):
        muntin.export(fn, (torch.ones(4, 3),), tmp_path / "m.pt2")
    with torch.autograd.graph.save_on_cpu():
        assert torch.randn(2).shape == (2,)


@pytest.mark.parametrize("route", [support.through_backend, support.through_package])
def test_a_failed_assertion_has_its_message_and_line(route):
    def fn(x):
        torch._assert_async((x > 0).all(), "x must be positive")
        return x.log()

    call = route(fn, (torch.ones(3),))
    with pytest.raises(muntin.DeviceError, match=f"x must be positive.*{line_of(fn, 1)}"):
        call(-torch.ones(3))
    support.assert_close(call(torch.ones(3)), torch.zeros(3))


@pytest.mark.parametrize("route", [support.through_backend, support.through_package])
def test_checks_on_numbers_are_kept_though_nothing_uses_them(route):
    def fn(x):
        n, m = x.tolist()
        torch._check(n > 0, lambda: "too few")
        torch._check(m == 3, lambda: "not three")
        return x * 2

    call = route(fn, (torch.tensor([1, 3]),))
    for values, words, offset in ([0, 3], "too few", 2), ([1, 4], "not three", 3):
        with pytest.raises(muntin.DeviceError, match=f"{words}.*{line_of(fn, offset)}"):
            call(torch.tensor(values))


def test_an_export_keeps_an_assert_on_a_number_that_nothing_uses():
    model, *calls = dynamic.CASES["python_assert_on_a_number"]()
    support.check_calls(model, calls, support.through_package)


def test_an_endless_loop_stops_at_its_budget_and_names_its_line(tmp_path):
    def fn(x):
        return while_loop(
            lambda x: x.sum() > 0,
            lambda x: (x.abs(),),
            (x,),
        )

    muntin.compile(fn, (torch.ones(3),), tmp_path / "m.mun")
    model = muntin.load(tmp_path / "m.mun", budget=100_000)
    with pytest.raises(muntin.DeviceError, match=f"budget of 100000.*loop at {line_of(fn, 1)}"):
        model(torch.ones(3))
    support.assert_close(model(-torch.ones(3))[0], -torch.ones(3))


def test_an_untaken_branch_costs_nothing():
    def fn(flag, x):
        return torch.cond(flag, lambda t: (t @ t).amax(), lambda t: t[0, 0] + 1, (x,))

    x = torch.randn(512, 512) / 16
    taken, untaken = cycles(fn, [(torch.tensor(flag), x) for flag in (True, False)])
    assert untaken < taken / 8


def test_work_follows_the_size():
    def fn(x, w, length):
        n = length.item()
        torch._check(n >= 0)
        return (x[:n] @ w).relu().sum(0)

    x, w = torch.randn(4096, 128), torch.randn(128, 128) / 8
    few, many = cycles(fn, [(x, w, torch.tensor(n)) for n in (16, 4096)])
    assert few < many / 4


def test_an_expert_with_no_token_is_not_read():
    def fn(x, experts, ends):
        return F.grouped_mm(x, experts, offs=ends)

    x, experts = torch.ones(8, 256).bfloat16(), torch.ones(8, 256, 256).bfloat16()
    one, all_ = torch.tensor([0, 0, 8, 8, 8, 8, 8, 8]).int(), torch.arange(1, 9).int()
    runs = support.check_calls(fn, [(x, experts, one), (x, experts, all_)], support.through_package)
    assert runs[0]["bytes_read"] < 2 * experts[0].nbytes < experts.nbytes <= runs[1]["bytes_read"]


def test_a_plain_recurrent_file_does_not_grow_with_its_length(tmp_path):
    model, sizes = torch.nn.LSTM(4, 8).eval(), []
    for length in (3, 60):
        x = torch.randn(length, 2, 4)
        path = support.compile_plain(model, (x,), tmp_path)
        support.assert_same(muntin.load(path)(x), model(x))
        sizes.append(path.stat().st_size)
    assert sizes[1] < sizes[0] + 4096


@pytest.mark.parametrize("name", ["branches_of_different_sizes", "scan_over_the_rows_of_a_mask"])
def test_a_plain_file_with_control(name):
    model, *calls = dynamic.CASES[name]()
    support.check_calls(model, calls, support.through_plain_file)


def test_the_command_saves_an_output_in_its_real_shape(tmp_path):
    x = torch.randn(3, 7)
    support.compile_plain(lambda x: x[:, x[0] > 0], (x,), tmp_path)
    support.assert_close(support.run_file(tmp_path, (x,))[1], x[:, x[0] > 0])


def test_an_export_keeps_dynamic_sizes_and_pytorch_can_load_it(tmp_path):
    class Model(torch.nn.Module):
        def forward(self, x):
            y = torch.cond(x.sum() > 0, lambda t: F.softmin(t, 0), lambda t: t + x.shape[0], (x,))
            return y, x[x > 0].sum() * x.max().item()

    shapes = ({0: torch.export.Dim("batch")},)
    muntin.export(Model(), (torch.randn(3, 4),), tmp_path / "m.pt2", dynamic_shapes=shapes)
    support.command("compile", "m.pt2", "-o", "m.mun", "--shape", "x=5x4", cwd=tmp_path)
    support.check_calls(Model(), dynamic.signs(5, 4), lambda *_: muntin.load(tmp_path / "m.mun"))
    x = torch.randn(6, 4)
    support.assert_same(torch.export.load(tmp_path / "m.pt2").module()(x), Model()(x))


def test_a_functionalised_custom_operator():
    model, inputs = dynamic.CASES["custom_operator_that_writes"]()
    program = torch.export.export(support.as_module(model), inputs).run_decompositions({})
    assert "auto_functionalized" in program.graph_module.code
    support.check_calls(model, [inputs], lambda *_: support.through_package(program, ()))


def test_compile_inside_autocast(tmp_path):
    model, x = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.LayerNorm(8)), torch.randn(3, 8)
    with torch.autocast("cpu"):
        muntin.compile(model, (x,), tmp_path / "m.mun")
        want = model(x)
    torch.testing.assert_close(muntin.load(tmp_path / "m.mun")(x), want, rtol=0.02, atol=0.02)
