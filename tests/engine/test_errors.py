"""Bad input: each error names the op and the remedy."""

import numpy as np
import pytest

import minigrad as mg


def leaf(*shape):
    return mg.tensor(np.ones(shape), requires_grad=True)


def with_rule(grad_func, **saves):
    with mg.override_gradient(mg.GradConfig("Asinh", grad_func, **saves)):
        mg.asinh(leaf(2, 3)).sum().backward()


def without_rule():
    mg.register_kernel("Cube", lambda x: x**3)
    mg.run_kernel("Cube", {"x": leaf()}).backward()


def stretched_too_far():
    wide = mg.GradConfig("Add", lambda dy, saved: dict.fromkeys("ab", lambda: mg.stack([dy, dy])))
    with mg.override_gradient(wide):
        (leaf(3) + np.ones((2, 3))).sum().backward()


BAD = {
    r"scalar.*Neg gives shape \(2,\).*\.sum\(\).*dy": lambda: (-leaf(2)).backward(),
    r"dy of shape \(3,\).*\(2,\)": lambda: (-leaf(2)).backward([1, 1, 1]),
    r"backward.*requires_grad=True": lambda: mg.tensor(1.0).backward(),
    r"trace.*comes out of Greater": lambda: mg.trace(leaf() > 0),
    r"trace\(\) needs a tensor, but got float": lambda: mg.trace(1.0),
    r"Add.*\(2,\).*\(3,\).*do not broadcast.*reshape": lambda: leaf(2) + leaf(3),
    r"BatchMatMul.*\(2, 3\).*columns.*\.T": lambda: leaf(2, 3) @ leaf(2, 3),
    r"BatchMatMul.*Use \*": lambda: leaf(2) @ 2,
    r"Sum.*axis=2.*out of bounds": lambda: leaf(2).sum(axis=2),
    r"Reshape.*\(6,\).*\(4,\)": lambda: leaf(6).reshape(4),
    r"Index.*out of bounds": lambda: leaf(2)[5],
    r"Concat got no tensors": lambda: mg.cat([]),
    r"Pack takes one list and one axis": lambda: mg.stack(leaf(2), leaf(2)),
    r"SGD needs.*model\.parameters": lambda: mg.optim.SGD(mg.nn.Linear(1, 1)),
    r"split.*size 5 into 2": lambda: mg.split(leaf(5), 2),
    r"pad cannot use pad_width=-1": lambda: mg.pad(leaf(2), -1),
    r"squeeze.*\(2,\)": lambda: mg.squeeze(leaf(2), 0),
    r"OneHot.*0 to 2, not 3": lambda: mg.one_hot([3], 3),
    r"tensor\(\) needs real numbers, but got text": lambda: mg.tensor(["1", "2"]),
    r"Add needs real numbers, but got text": lambda: leaf() + "1",
    r"Asinh needs real numbers, but got None": lambda: mg.asinh(None),
    r"got complex numbers": lambda: mg.tensor(1j),
    r"ragged.*same length": lambda: mg.tensor([[1, 2], [3]]),
    r"masked array": lambda: mg.tensor(np.ma.array([1.0], mask=[True])),
    r"Only floats have gradients": lambda: mg.tensor([1], requires_grad=True, dtype=int),
    r"list that holds tensors.*mg\.stack": lambda: mg.tensor([[leaf(), leaf()]]),
    r"not one number.*mg\.where": lambda: bool(leaf(2) > 0),
    r"cannot be assigned into": lambda: leaf(2).__setitem__(0, 1),
    r"\.data cannot take shape \(3,\)": lambda: setattr(leaf(2), "data", [1, 2, 3]),
    r"t\.grad = None": lambda: setattr(leaf(2), "grad", 0),
    r"no kernel named 'asinh'.*'Asinh'": lambda: mg.get_gradient("asinh"),
    r"EluGrad takes the inputs \['dy', 'y'\]": lambda: mg.run_kernel("EluGrad", {"x": 1}),
    r"Cube has no gradient rule.*register_gradient": without_rule,
    r"Asinh reads saved\.x.*inputs_to_save=\(\"x\",\)": lambda: with_rule(
        lambda dy, saved: {"x": lambda: saved.x}
    ),
    r"Asinh reads saved\.y.*saved 'x'.*outputs_to_save": lambda: with_rule(
        lambda dy, saved: {"x": lambda: saved.y}, inputs_to_save=("x",)
    ),
    r"Asinh gave input 'x' a gradient of shape \(3,\).*\(2, 3\)": lambda: with_rule(
        lambda dy, saved: {"x": lambda: dy[0]}
    ),
    r"Add gave input 'a'.*\(2, 2, 3\).*or \(2, 3\)": stretched_too_far,
    r"Asinh returned a gradient for 'dx'.*'x'": lambda: with_rule(
        lambda dy, saved: {"dx": lambda: dy}
    ),
    r"Asinh returned no gradient for input 'x'": lambda: with_rule(lambda dy, saved: {}),
    r"`\^` is not a power: write x \*\* 2": lambda: leaf() ^ 2,
    r"`\^` is not a power": lambda: 2 ^ leaf(),
    r"Asinh must return a dict": lambda: with_rule(lambda dy, saved: dy),
    r"Asinh must give.*lambda:": lambda: with_rule(lambda dy, saved: {"x": dy}),
    r"Asinh, input 'x' needs real numbers, but got None": lambda: with_rule(
        lambda dy, saved: {"x": lambda: None}
    ),
    r"Asinh has inputs_to_save='x'.*comma": lambda: with_rule(print, inputs_to_save="x"),
    r"Asinh saves the input 'y'.*outputs_to_save": lambda: with_rule(print, inputs_to_save=["y"]),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input(message):
    errors = (ValueError, TypeError, LookupError, RuntimeError, AttributeError)
    with pytest.raises(errors, match=message):
        BAD[message]()


@pytest.mark.parametrize(
    "name", ["grad", "value_and_grad", "jacobian", "hessian", "vjp", "jvp", "gradcheck", "jit"]
)
def test_a_result_in_place_of_a_function_is_refused_at_once(name):
    with pytest.raises(TypeError, match="takes a function, but got Tensor. Pass f itself"):
        getattr(mg, name)(mg.sin(1.0), *[(1.0,), (1.0,)] * (name == "jvp"))
