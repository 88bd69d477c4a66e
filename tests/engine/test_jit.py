"""A jitted function gives what the plain one gives, now and after anything changes."""

import collections
import gc
import itertools
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg
from minigrad import nn, optim, tree
from minigrad.jit.function import MOST_PROGRAMS
from tests.engine.cases import BUILTIN, calls

X = np.array([-1.0, 0.5, 2.0])
SPECIAL = [0.0, -0.0, 1, -1, 0.5, 2, 3, 6, 1e-30, -1e30, 800, -800, np.inf, -np.inf, np.nan]


def assert_same(f, *args, tolerance=1e-12, jitted=None):
    (got, outline), (expected, expected_outline) = (
        tree.flatten(g(*args)) for g in (jitted or mg.jit(f), f)
    )
    assert outline == expected_outline
    for ours, plain in zip(got, expected, strict=True):
        rtol = 3e-5 if plain.dtype == np.float32 else tolerance
        assert_allclose(np.asarray(ours), np.asarray(plain), rtol, rtol, strict=True)


def with_gradients(f):
    def both(*args):
        y, pull_back = mg.vjp(f, *args)
        return y, pull_back(np.cos(np.arange(y.size)).reshape(y.shape))

    return both


def counted(f):
    def function(*args, **kwargs):
        function.traces += 1
        return f(*args, **kwargs)

    function.traces = 0
    return function, mg.jit(function)


@pytest.mark.parametrize("name", BUILTIN)
@settings(max_examples=12)
@given(data=st.data(), dtype=st.sampled_from([np.float64, np.float32]))
def test_every_op(name, data, dtype):
    call = data.draw(calls(name)).astype(dtype)
    assert_same(with_gradients(call), *call.floats.values())
    if name != "Index":  # with a traced mask, its shape is unknown
        assert_same(lambda inputs: mg.run_kernel(name, inputs, call.attrs), call.inputs)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", [n for n in BUILTIN if mg.get_kernel(n).elementwise])
def test_every_elementwise_op_on_special_values(name, dtype):
    names = mg.get_kernel(name).inputs
    grid = np.meshgrid(*[np.array(SPECIAL, dtype)] * len(names))

    def op(*xs):
        return mg.run_kernel(name, dict(zip(names, xs, strict=True)))

    assert_same(with_gradients(op), *grid)
    jitted = mg.jit(op)
    for point in zip(*(x.flat[::7] for x in grid), strict=True):  # the one-element path
        assert_same(op, *point, jitted=jitted)


MOVES = [
    lambda a, b: a + b, lambda a, b: a - b, lambda a, b: a * mg.tanh(b), lambda a, b: -a,
    lambda a, b: a / (2 + b * b), lambda a, b: mg.elu(a), lambda a, b: mg.asinh(a) ** 3,
    lambda a, b: mg.where(a > b + 0.1, a, 0.5 * b), lambda a, b: mg.relu(a) * (b < 0.3),
    lambda a, b: mg.sin(a), lambda a, b: mg.atan(a), lambda a, b: a.mean(), lambda a, b: a.T,
    lambda a, b: a - a.mean(), lambda a, b: a.mean(axis=0), lambda a, b: mg.softmax(a, 0),
    lambda a, b: a.max(axis=-1, keepdims=True), lambda a, b: mg.tanh(a @ b.T),
    lambda a, b: mg.tanh(a.T @ b), lambda a, b: a[0], lambda a, b: a[..., ::-1],
    lambda a, b: a[..., 1:], lambda a, b: a[[0, 0]], lambda a, b: mg.cat([a, b]),
    lambda a, b: mg.stack([a, b], -1), lambda a, b: a.reshape(-1, 1), lambda a, b: mg.flip(a),
    lambda a, b: mg.broadcast_to(a, b.shape), lambda a, b: mg.log_softmax(a),
]  # fmt: skip


@pytest.mark.parametrize("seed", range(120))
def test_random_programs(seed):
    rng = np.random.default_rng(seed)
    rows, columns = [(3, 3), (2, 5), (70, 37), (600, 6), (3, 1100)][seed % 5]
    args = [rng.normal(size=s) for s in [(rows, columns)] * 2 + [(columns,), (rows, 1), ()]]
    values, steps = [mg.tensor(x) for x in args], []
    while len(steps) < 25:
        move = MOVES[rng.integers(len(MOVES))]
        i, j = len(values) - 1 - np.minimum(rng.geometric(0.25, 2) - 1, len(values) - 1)
        try:
            y = move(values[i], values[j])
        except (ValueError, IndexError):
            continue
        if 0 < y.size < 20_000:
            values.append(y)
            steps.append((move, i, j))

    def program(args):
        values = list(args)
        for move, i, j in steps:
            values.append(move(values[i], values[j]))
        return sum(mg.tanh(y).mean() for y in values[-6:]), values[-3:] + values[8:9]

    f = mg.value_and_grad(program, has_aux=True)
    jitted = mg.jit(f)
    for _ in range(2):  # the second run finds the first one's leavings in its buffers
        assert_same(f, [x * rng.uniform(0.5, 1) for x in args], jitted=jitted, tolerance=1e-8)


@pytest.mark.parametrize("n", [3, 5000])
def test_results_are_the_callers_own(n):
    f = mg.jit(lambda x: (x, x + 1, x[::-1], mg.ones_like(x)))
    x = np.arange(float(n))
    first = f(x)
    x += 5
    first[3].data[:] = 7
    second = f(x[::-1])
    assert_array_equal(first[:3], [np.arange(n), np.arange(n) + 1, np.arange(n)[::-1]])
    assert_array_equal(second, [x[::-1], x[::-1] + 1, x, np.ones(n)])


def test_it_traces_once_for_each_shape_and_dtype_in_a_bounded_cache():
    f, jitted = counted(mg.mul)
    for x in [X, X + 1, X[:2], X.astype(np.float32), X]:
        assert_same(mg.mul, x, mg.tensor(2), jitted=jitted)
    assert f.traces == 3
    for n in range(MOST_PROGRAMS):
        jitted(np.ones(n), 1.0)
    jitted(X, mg.tensor(2))
    assert f.traces == 3 + MOST_PROGRAMS + 1


Pair = collections.namedtuple("Pair", "low high")


def edited(array):
    t = mg.tensor(array)
    t.data[0] = 9
    return t


USUAL = {"w": [X, mg.tensor(2.0)], "rate": 0.5, "n": 3, "labels": np.arange(3), "more": None}
UNUSUAL = [
    {"w": [X[:1], 2.0]}, {"w": [X.astype(np.float32), np.float32(2)]}, {"w": (X, np.float64(3))},
    {"w": [edited(X), np.array(3.0)]}, {"w": [X[::-1], mg.tensor(2.0), X]}, {"rate": 2},
    {"w": [X.astype(">f8"), mg.tensor(1.0)]}, {"rate": X}, {"n": 0.25}, {"n": 2**70}, {"n": True},
    {"labels": np.arange(3.5, 6)}, {"labels": [0, 5, 1]}, {"more": 1.0},
    {"w": [mg.tensor(X, requires_grad=True), mg.tensor(2.0)]},
]  # fmt: skip


@pytest.mark.parametrize("change", UNUSUAL)
def test_a_call_unlike_those_before_it_is_not_taken_for_one_of_them(change):
    def f(nest):
        y = sum(nest["w"]) * mg.identity(nest["rate"]) + nest["n"] + mg.stack(nest["labels"])
        y = y if nest["more"] is None else -y
        return {"pair": Pair(y - 1, [y + 1]), "w": tree.map_leaves(mg.neg, nest["w"]), "no": None}

    jitted = mg.jit(f)
    for nest in [*[USUAL] * 3, *[USUAL | change] * 3, USUAL, dict(reversed(USUAL.items()))]:
        assert_same(f, nest, jitted=jitted)
        assert jitted(nest)["pair"].low.requires_grad == f(nest)["pair"].low.requires_grad


def test_a_function_called_many_times_still_notices_every_change():
    scale = mg.tensor(2.0)
    f = mg.jit(mg.grad(lambda x, power=1: scale * mg.asinh(x) ** power))

    def repeatedly():
        return {float(f(0.75)) for _ in range(4)}

    assert repeatedly() == {1.6}
    assert np.isclose(f(0.75, power=2), 3.2 * np.log(2))
    assert repeatedly() == {1.6}
    with mg.override_gradient(mg.GradConfig("Asinh", lambda dy, saved: {"x": lambda: dy})):
        assert repeatedly() == {2}
    assert repeatedly() == {1.6}
    assert np.isclose(mg.grad(f)(0.75), -2 * 0.75 / 1.25**3)
    assert repeatedly() == {1.6}
    scale.data *= 2
    assert repeatedly() == {3.2}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "shapes", [[(5, 3), (3,)], [(3,), (3, 5)], [(1, 3), (3, 1)], [(4, 1), (1,)]]
)
def test_products_with_a_vector_in_any_layout(shapes, dtype):
    a, b = (np.cos(np.arange(np.prod(s))).reshape(s).astype(dtype) for s in shapes)
    layouts = [
        mg.identity,
        lambda x: mg.flip(x),
        lambda x: (x.T * 1.5).T,
        lambda x: mg.cat([x, x])[::2],
    ]
    for left, right in itertools.product(layouts, repeat=2):
        f = with_gradients(lambda a, b, left=left, right=right: left(a) @ right(b))
        jitted = mg.jit(f)
        jitted(a * np.nan, b)
        assert_same(f, a, b, jitted=jitted)


def test_python_numbers_leave_float32_alone():
    single = X.astype(np.float32)
    assert_same(lambda x, lr, n: (x - (1 - lr) * x / n, mg.exp(lr) * x), single, 0.1, 3)
    assert_same(lambda x, y: x * y, single, X)


def test_static_arguments():
    f = mg.jit(lambda x, n, mode="up": sum(x for _ in range(n)) if mode == "up" else -x, 1)
    assert (f(1.0, 2), f(1.0, 3), f(1.0, 3, mode="down")) == (2, 3, -1)


LEAKED = []
BAD = {
    "cannot branch": lambda x: x if x.sum() > 0 else -x,
    "read one": lambda x: float(x[0]),
    r"\.data, NumPy": lambda x: np.cbrt(x),
    r"x\[mask\].*mg\.where": lambda x: x[x > 0],
    "draws random numbers": lambda x: x + np.random.rand(),  # noqa: NPY002
    "Dropout has no mask": nn.Dropout(),
    r"Add.*do not broadcast": lambda x: x + x[:2],
    "returned a set": lambda x: {x},
    r"backward\(\) on tensors from outside": lambda x: (x * LEAKED[0]).sum().backward(),
    "changes a tensor from outside": lambda x: setattr(LEAKED[0], "data", 2.0),
    "jitted function changes a tensor": lambda x: setattr(LEAKED[0], "grad", 2.0),
    "left over from tracing": lambda x: x + LEAKED[1],
}


@pytest.mark.parametrize("message", BAD)
def test_what_cannot_be_traced_is_refused(message):
    LEAKED[:] = [mg.tensor(1.0, requires_grad=True)]
    mg.jit(lambda x: LEAKED.append(x))(X)
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        mg.jit(BAD[message])(X)
    assert (LEAKED[0].item(), LEAKED[0].grad) == (1, None)


class Settings:
    scale = 1.0


def test_captured_things_that_change_are_noticed():
    tensor, array, number, box, holder = mg.tensor(1.0), np.ones(2), 1.0, {"k": [1.0]}, Settings()

    def helper(x):
        return x * number * holder.scale

    f, jitted = counted(lambda x: helper(x) * tensor * (array * 2)[0] * sum(box["k"]))
    assert jitted(1.0) == jitted(1.0) == 2
    assert f.traces == 1
    tensor.data += 1
    assert jitted(1.0) == 4
    tensor = mg.tensor(4.0)
    assert jitted(1.0) == 8
    array[0] = 2
    assert jitted(1.0) == 16
    number = 2.0
    assert jitted(1.0) == 32
    box["k"].append(1.0)
    assert jitted(1.0) == 64
    holder.scale = 2.0
    assert jitted(1.0) == jitted(1.0) == 128
    helper.scale, holder = 4.0, helper
    assert jitted(1.0) == 256
    helper.scale = 8.0
    assert jitted(1.0) == 512
    assert f.traces == 9


def test_only_globals_that_the_function_reads_make_it_trace_again():
    notebook = {"T": 1, "scale": 2.0}
    f, jitted = counted(eval("lambda x: x.T * scale", notebook))
    for name, expected, traces in ("T", 2, 1), ("T", 2, 1), ("scale", 3, 2):
        notebook[name] += 1
        assert (jitted(np.ones(1)), f.traces) == (expected, traces)


def test_a_captured_model_that_changes_is_noticed():
    model = nn.Sequential(nn.Linear(3, 1, rng=0), nn.ELU())
    jitted = mg.jit(model)
    with mg.no_grad():
        assert_same(model, X, jitted=jitted)
        model[0].bias.data -= 10
        assert_same(model, X, jitted=jitted)
        model[1].alpha = 3.0
        assert_same(model, X, jitted=jitted)
    with pytest.warns(UserWarning, match="op by op"):
        jitted(X).backward()
    assert model[0].bias.grad > 0


def test_a_changed_rule_is_noticed():
    slope, factor = mg.jit(mg.grad(lambda x: -x)), 2

    def scaled(dy, saved):
        return {"x": lambda: factor * dy}

    assert slope(1.0) == -1
    with mg.override_gradient(mg.GradConfig("Neg", scaled)):
        assert slope(1.0) == 2
    assert slope(1.0) == -1
    mg.register_gradient(mg.GradConfig("Neg", scaled))
    assert slope(1.0) == 2
    factor = 3
    assert slope(1.0) == 3


def test_a_learners_numpy_kernel_runs_between_compiled_stretches():
    mg.register_kernel("Inverse", np.linalg.inv)
    mg.register_gradient(
        mg.GradConfig("Inverse", lambda dy, s: {"x": lambda: -s.y.T @ dy @ s.y.T}, (), ("y",))
    )
    f = mg.value_and_grad(lambda a: mg.tanh(mg.run_kernel("Inverse", {"x": a + np.eye(2)})).sum())
    jitted, a = mg.jit(f), np.array([[1.0, 2.0], [0.5, 3.0]])
    for scale in 1, 2:
        assert_same(f, scale * a, jitted=jitted)
    assert "by NumPy" in str(jitted.program(a))
    mg.register_kernel("Inverse", np.transpose)
    assert_same(f, a, jitted=jitted)


def test_a_kernel_whose_shape_depends_on_the_numbers_is_caught():
    mg.register_kernel("Unique", np.unique)
    f = mg.jit(lambda x: mg.run_kernel("Unique", {"x": x}))
    f(X)
    with pytest.raises(ValueError, match=r"Unique returned.*\(1,\)"):
        f(np.ones(3))


def test_it_composes_with_grad_and_backward():
    f = mg.jit(lambda x, c: (mg.sin(x) * c).sum())
    assert_allclose(mg.grad(f)(X, 2.0), 2 * np.cos(X))
    assert_allclose(mg.jit(mg.hessian(f))(X, 2.0), np.diag(-2 * np.sin(X)))
    x, c = mg.tensor(X, requires_grad=True), np.array(2.0)
    y = f(x, c)
    x.data += 1
    c += 1
    (3 * y).backward()
    assert_allclose(x.grad, 6 * np.cos(X))

    @mg.jit
    def by_backward(x):
        x = mg.tensor(x, requires_grad=True)
        mg.sin(x).sum().backward()
        return x.grad

    assert_allclose([by_backward(X), by_backward(2 * X)], np.cos([X, 2 * X]))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("method", ["sgd", "adam"])
def test_a_whole_training_step_is_traced_once(method, dtype):
    model = nn.MLP([4, 8, 3], dropout=0.2, rng=0, dtype=dtype)
    x, labels = np.random.default_rng(0).normal(size=(20, 4)).astype(dtype), np.arange(20) % 3

    def loss(params, x, labels, masks):
        return nn.cross_entropy(nn.functional_call(model, params, x, masks=masks), labels)

    def step(params, state, lr, *batch):
        return getattr(optim, f"{method}_update")(params, mg.grad(loss)(params, *batch), state, lr)

    f, jitted = counted(step)
    params = model.state_dict()
    state = getattr(optim, f"{method}_init")(params)
    for lr in 0.1, 0.05, 0.02:
        args = params, state, lr, x, labels, nn.dropout_masks(model, x)
        assert_same(step, *args, jitted=jitted, tolerance=1e-9)
        params, state = jitted(*args)
        model.load_state_dict(params)
    assert f.traces == 1


def chain(x):
    mg.cos(x)  # dead code
    return (-mg.asinh(mg.elu(x))).sum()


def test_the_listing_shows_one_loop_and_no_dead_code():
    lines = str(mg.jit(mg.grad(chain)).program(np.ones(10_000))).splitlines()
    assert [line.split("#")[0].strip() for line in lines[1:]] == [
        "argument x",
        "loop over 10,000 elements, 512 at a time:",
        "t0 = Elu(x, alpha=1.0)",
        "t1 = Hypot(1, t0)",
        "t2 = RealDiv(-1, t1)",
        "t3 = EluGrad(t2, t0, alpha=1.0)",
        "return t3",
    ]


def test_peak_memory_is_little_more_than_the_result_and_nothing_is_kept():
    f, x = mg.jit(mg.value_and_grad(chain)), np.linspace(-3, 3, 300_000)
    f(X)
    gc.disable()
    tracemalloc.start()
    f(x)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    gc.enable()
    assert x.nbytes < peak < 1.2 * x.nbytes
    assert kept < 0.1 * x.nbytes


def test_a_program_does_not_keep_the_arguments_that_it_was_traced_on():
    f = mg.jit(lambda x: x + 1)
    f(X)
    tracemalloc.start()
    f(np.ones(300_000))
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 300_000


def test_threads_can_share_a_function():
    f = mg.jit(mg.grad(chain))
    inputs = [np.full(2000, k - 4.0) for k in range(8)] * 20
    with ThreadPoolExecutor(4) as pool:
        for x, got in zip(inputs, pool.map(f, inputs), strict=True):
            assert_allclose(got, mg.grad(chain)(x), rtol=1e-12)
