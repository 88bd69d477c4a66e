"""The registry and the backward loop: what is saved, which rule runs, and what is left after."""

import gc
import subprocess
import sys
import threading
import tracemalloc
import weakref

import numpy as np
import pytest

import minigrad as mg


def rule(kernel="Neg", gradient=lambda dy, saved: -dy, **saves):
    return mg.GradConfig(
        kernel_name=kernel, grad_func=lambda dy, saved: {"x": lambda: gradient(dy, saved)}, **saves
    )


def leaf(data=1.0):
    return mg.tensor(data, requires_grad=True)


@pytest.fixture
def no_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def bytes_held(build):
    tracemalloc.start()
    try:
        result = build()
        return tracemalloc.get_traced_memory()[0], result
    finally:
        tracemalloc.stop()


def chain(op, x, length):
    for _ in range(length):
        x = op(x)
    return x


@pytest.mark.parametrize(("op", "arrays"), [(mg.neg, 1), (mg.asinh, 30), (mg.elu, 30)])
def test_a_chain_holds_only_what_its_rules_saved(op, arrays, no_collector):
    x = leaf(np.ones(9000))
    held, _ = bytes_held(lambda: chain(op, x, 30))
    assert held / x.data.nbytes == pytest.approx(arrays, abs=0.5)


def test_the_three_rules_save_what_they_say():
    trace = mg.trace(-mg.asinh(mg.elu(leaf())))
    assert [(n.op, n.saved, n.saved_bytes) for n in trace.nodes[1:]] == [
        ("Elu", ("y",), 8),
        ("Asinh", ("x",), 8),
        ("Neg", (), 0),
    ]


def test_elus_rule_calls_its_own_kernel():
    mg.register_kernel("EluGrad", lambda dy, y, alpha: 7 * dy, inputs=("dy", "y"))
    assert mg.grad(mg.elu)(-1.0) == 7


@pytest.mark.parametrize("use", [mg.Tensor.backward, mg.trace, lambda loss: None])
def test_graphs_are_freed_without_the_cycle_collector(use, no_collector):
    x = leaf(np.ones(3))
    h = mg.elu(x)
    h.retain_grad()
    saved = weakref.ref(h._value)
    use(mg.exp(h).sum())
    del h
    assert saved() is None
    assert gc.collect() == 0


def test_a_chain_of_200000_ops_needs_no_recursion():
    code = """if True:
        import gc, threading, minigrad as mg
        def run():
            x = y = mg.tensor(1.0, requires_grad=True)
            for _ in range(200_000):
                y = -y
            y.backward()
            del y
            print(x.grad)
        gc.disable()
        threading.stack_size(2**21)
        threading.Thread(target=run).start()
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "1.0"


def test_memory_grows_in_step_with_the_chain():
    short, long = (bytes_held(lambda n=n: chain(mg.sin, leaf(), n))[0] for n in (1000, 10_000))
    assert 8 < long / short < 12


def test_only_needed_gradients_are_computed():
    def never():
        raise AssertionError("b needs no gradient")

    lazy = mg.GradConfig("Multiply", lambda dy, saved: {"a": lambda: dy, "b": never})
    with mg.override_gradient(lazy):
        other = leaf()
        assert mg.grad(lambda a: a * other)(2.0) == 1


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_a_failing_backward_leaves_every_grad_as_it_was(error):
    def fail(dy, saved):
        raise error

    a, b = leaf(), leaf()
    b.backward()
    with mg.override_gradient(rule(gradient=fail)):
        loss = -a + b
    with pytest.raises(error):
        loss.backward()
    assert (a.grad, b.grad) == (None, 1)


def test_an_interrupt_while_writing_the_grads_undoes_them():
    class Interrupting:
        def __add__(self, other):
            raise KeyboardInterrupt

    a, b = leaf(), leaf()
    b._node.sink.grad = Interrupting()
    with pytest.raises(KeyboardInterrupt):
        (a + b).backward()
    assert a.grad is None


def test_an_override_belongs_to_the_nodes_made_inside_its_block():
    x, wrong = leaf(), rule(gradient=lambda dy, saved: 5 * dy)
    before = -x
    with mg.override_gradient(wrong):
        assert mg.get_gradient("Neg") is wrong
        inside = -x
        for use in mg.trace, mg.Tensor.backward:
            with pytest.raises(RuntimeError, match="Neg.*forward pass inside the block"):
                use(before)
    (before + inside + -x).backward()
    assert x.grad == -1 + 5 - 1


def test_registering_again_replaces():
    for slope in 2.0, 3.0:
        mg.register_kernel("Scale", lambda x, slope=slope: slope * x)
        mg.register_gradient(rule("Scale", lambda dy, saved: saved.slope * dy))
        assert mg.value_and_grad(lambda x: mg.run_kernel("Scale", {"x": x}))(1.0) == (slope, slope)


def test_a_kernel_that_works_in_place_harms_nothing():
    def double(x):
        x *= 2
        return x

    mg.register_kernel("Double", double)
    x = leaf([1.0])
    assert (mg.run_kernel("Double", {"x": x}).item(), x.item()) == (2, 1)


def test_a_rule_that_works_in_place_harms_nothing():
    def gradient(dy, saved):
        dy.data *= -1
        return dy

    a, b = leaf([1.0]), leaf([1.0])
    with mg.override_gradient(rule(gradient=gradient)):
        (b + -a).backward()
    assert (a.grad, b.grad) == (-1, 1)


def test_blocks_do_not_leak_between_threads():
    results = []
    thread = threading.Thread(target=lambda: results.append(-leaf()))
    with mg.no_grad(), mg.override_gradient(rule()):
        thread.start()
        thread.join()
        assert not (-leaf()).requires_grad
    assert mg.trace(results[0]).nodes[-1].rule is mg.get_gradient("Neg")


def test_a_first_picture_does_not_import_numba():
    code = (
        "import sys, minigrad as mg; x = mg.tensor([-1.0] * 1000, requires_grad=True);"
        "mg.trace((-mg.asinh(mg.elu(x))).sum());"
        "print({'numba', 'scipy', 'IPython'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "set()"
