"""Named mistakes. An id means the same slip wherever it occurs, so a class can be summed up."""

import re
from dataclasses import dataclass
from typing import Any

# id: (title, message). A title completes "14 of 60 students …".
CATALOGUE: dict[str, tuple[str, str]] = {
    # Python
    "brackets-missing": (
        "left out brackets",
        "Python does `**` first, then `*` and `/`, and `+` and `-` last. Your result is the right "
        "formula with a pair of brackets left out.",
    ),
    "caret-for-power": (
        "wrote ^ for a power",
        "In Python `^` is not a power. Write `**`, as in `x ** 2`.",
    ),
    "array-for-element": (
        "put an array where one number belongs",
        "You store a whole array in one element. Pick one number out of it with `[i]`, or add it "
        "up with `.sum()`.",
    ),
    "lambda-misused": (
        "gave a gradient without a plain lambda",
        'Each gradient goes after `lambda:`, with nothing before the colon: `{"x": lambda: ...}`.',
    ),
    "notebook-variable": (
        "used a variable from the notebook",
        "Your rule reads a variable of the notebook, which has nothing to do with this op. A rule "
        "finds the op's own values in `saved`.",
    ),
    # Slopes
    "step-not-divided": (
        "did not divide by the step",
        "That is how far the output moved. A slope is that change divided by the nudge.",
    ),
    "step-miscounted": (
        "divided by the wrong step",
        "Divide by the whole distance between the two points at which you called the function.",
    ),
    "slope-for-change": (
        "gave the slope for the change",
        "That is the slope, a change for each whole unit. Multiply it by how far the input moved.",
    ),
    "one-sided": (
        "nudged one way only",
        "You nudge in one direction only. Nudging both ways cancels most of the error.",
    ),
    "nudges-pile-up": (
        "nudged several inputs at once",
        "More than one input is away from its place when you measure. Move one at a time, "
        "and put it back before you move the next.",
    ),
    # Rules
    "dy-ignored": (
        "left out dy",
        "Your result does not change when `dy` does. A rule must multiply its own slope by "
        "`dy`, the gradient that arrives from the rest of the graph.",
    ),
    "dy-twice": (
        "used dy twice",
        "Your result has `dy` in it twice. The chain rule multiplies by it once.",
    ),
    "added-not-multiplied": (
        "added slopes along a chain",
        "You add the slope to `dy`. Along a chain, each step scales the change made by the one "
        "before, so slopes multiply.",
    ),
    "slope-missing": (
        "left out a local slope",
        "You pass `dy` on unchanged. It must be multiplied by the slope of the op itself.",
    ),
    "always-zero": (
        "returned zero everywhere",
        "Your gradient is zero for every input, as if the input had no effect on the output.",
    ),
    "sign-lost": (
        "lost a sign",
        "Your result is the right size with the opposite sign. Look for a minus that is "
        "missing, or one too many.",
    ),
    "reciprocal": (
        "turned the slope upside down",
        "You divide where you should multiply, or the reverse. A slope is the change in the "
        "output over the change in the input.",
    ),
    "forward-value": (
        "used the value for the slope",
        "You use the function's value where its slope belongs. The value says how high the "
        "curve is; the gradient needs how steep it is.",
    ),
    "x-y-swapped": (
        "mixed up x and y",
        "Your formula is right for one of `x` (the input) and `y` (the output), but you gave "
        "it the other.",
    ),
    "slope-at-dy": (
        "put dy into the function",
        "You put `dy` into the formula in place of `x`. Work out the slope at `x`, and then "
        "multiply it by `dy`.",
    ),
    "inputs-swapped": (
        "swapped the inputs' gradients",
        "Each input receives the gradient that belongs to the other.",
    ),
    "root-missing": (
        "left out a square root",
        "Your result matches the right formula without its square root.",
    ),
    "square-missing": (
        "left out a square",
        "Your result matches the right formula with a square left out.",
    ),
    "inner-sign": (
        "flipped a sign inside the formula",
        "Your formula has the right form, but a plus and a minus are exchanged inside it.",
    ),
    "branches-swapped": (
        "swapped the branches",
        "Both formulas are right, but each is used on the other's side. "
        "`where(condition, a, b)` takes `a` where the condition is true.",
    ),
    "one-branch": (
        "used one branch everywhere",
        "You use one formula for every input, but this op has two branches with different "
        "slopes. Choose between them with `mg.where`.",
    ),
    "relu-rule": (
        "used ReLU's rule",
        "That is ReLU's rule: it passes nothing back for negative inputs. This op still slopes "
        "there, so some gradient must get through.",
    ),
    "overflow": (
        "overflowed on the way",
        "The algebra is right, but a value on the way is too large for a float and becomes "
        "infinite. Rearrange the formula so that nothing huge is ever computed.",
    ),
    "mask-multiplied": (
        "joined branches by multiplying with a mask",
        "Multiplying by a mask does not remove the unwanted branch: when that branch "
        "overflows, 0 × inf is NaN. `mg.where` selects instead.",
    ),
    "if-on-array": (
        "used if on an array",
        "Python's `if` makes one choice, but an array needs one for each element. "
        "Use `mg.where(condition, a, b)`.",
    ),
    "scalar-only": (
        "used a function of single numbers",
        "Something in your code takes only one number at a time, as the `math` module does. "
        "The `mg` function of the same name works on whole arrays.",
    ),
    "not-saved": (
        "read a value that was not saved",
        "Your rule reads a value that it did not ask to keep. List inputs in `inputs_to_save` "
        "and the output in `outputs_to_save`.",
    ),
    "wrong-save": (
        "saved something other than what was asked",
        "The numbers are right, but the rule does not save what the exercise asks for.",
    ),
    "delegated": (
        "handed the job to the library",
        "Your answer calls the very thing that the exercise asks you to write.",
    ),
    # Graph walks
    "overwritten": (
        "overwrote a gradient instead of adding",
        "Where a value is used more than once, only one of its contributions survives. "
        "Each use sends back a share of the gradient, and the shares add up.",
    ),
    "paths-miscounted": (
        "added the choices at forks",
        "Each fork offers a choice whatever was chosen before, so the numbers of choices multiply.",
    ),
    "paths-multiplied": (
        "multiplied paths instead of adding",
        "You multiply the contributions of separate paths. Multiply along a path; add across "
        "paths.",
    ),
    "product-not-reset": (
        "carried one path's product into the next",
        "Each path starts from the product of the paths before it. Set the product back to 1 "
        "inside the outer loop.",
    ),
    "contributions-dropped": (
        "did not keep what was sent back",
        "`send_back` only returns the contributions. Add each one to the `.grad` of its input.",
    ),
    "seed-missing": (
        "did not seed the loss",
        "Every gradient is zero, because the walk starts with nothing to send. The slope of "
        "the loss with respect to itself is 1.",
    ),
    "not-reversed": (
        "walked the graph forwards",
        "You visit the nodes from the inputs to the loss, so each one sends its gradient "
        "before it has any. Start at the loss.",
    ),
    "sent-too-early": (
        "sent a gradient before it was complete",
        "A node sends its gradient back while a contribution is still on its way to it, and "
        "that late share never reaches its inputs. A node must wait for every node that uses it.",
    ),
    "sent-twice": (
        "visited a node twice",
        "A node that is used twice sends its running total back twice, so its first share is "
        "counted again. Visit each node once, when its gradient is complete.",
    ),
    # Shapes
    "wrong-shape": (
        "returned the wrong shape",
        "A gradient has one number for each element of its input, so it must have that "
        "input's shape.",
    ),
    "broadcast-not-undone": (
        "did not undo broadcasting",
        "The gradient still has the shape of the output. An element that was copied receives "
        "the sum of its copies' gradients.",
    ),
    "mean-for-sum": (
        "took a mean where a sum belongs",
        "Your result is too small by the number of terms: you average where you should add.",
    ),
    "sum-for-mean": (
        "took a sum where a mean belongs",
        "Your result is too large by the number of terms: a mean divides by that number, and "
        "so does its gradient.",
    ),
    "wrong-axis": (
        "worked along the wrong axis",
        "The operation is right, but it runs along the wrong axis.",
    ),
    "transpose-missing": (
        "left out a transpose",
        "A transpose is missing. Square matrices hide this; write down the shapes for a "
        "2×3 matrix times a 3×4 one, and only one arrangement fits.",
    ),
    "transposed": (
        "returned the transpose",
        "Your result is the transpose of the gradient: rows and columns are exchanged.",
    ),
    "order-swapped": (
        "multiplied matrices in the wrong order",
        "The right two matrices are multiplied in the wrong order. Write down their shapes, "
        "and see which order gives the shape of the input.",
    ),
    "softmax-elementwise": (
        "took softmax as elementwise",
        "`dy * y * (1 - y)` counts only each input's effect on its own output. Raising one "
        "input also lowers every other output, and those paths add too.",
    ),
    "repeats-not-summed": (
        "did not sum repeated indices",
        "An element that is picked twice gets only one of its two gradients. "
        "`dx[i] += dy` writes once for each distinct index; `np.add.at` adds them all.",
    ),
    "keepdims-missing": (
        "left out keepdims",
        "A sum has lost its axis, so its result lines up with the wrong axis of the array that it "
        "meets. Pass `keepdims=True`.",
    ),
    "matmul-elementwise": (
        "used * for a matrix product",
        "`*` multiplies element by element, and adds nothing up. Each element was used along a "
        "whole row or column, and `@` makes that sum.",
    ),
    "paths-missed": (
        "left out some paths",
        "An input reaches the result by several paths, and you count only some. Add them all.",
    ),
    # Training loops
    "grads-not-zeroed": (
        "did not zero the gradients",
        "The first update is right, but the second also holds the first gradient. "
        "`backward()` adds to `.grad`, so clear it at every step.",
    ),
    "uphill": (
        "stepped uphill",
        "You step along the gradient, which points uphill. Subtract it to go down.",
    ),
    "rate-ignored": (
        "left out the learning rate",
        "You step by the whole gradient. Multiply it by `lr` first.",
    ),
    "step-for-position": (
        "took the step for the new value",
        "That is how far to move, not where you end up. Start from the old value, and move by "
        "that much.",
    ),
    "never-updated": (
        "did not update the parameters",
        "The parameters have not moved. `p = p - ...` only points the name `p` at a new tensor; "
        "`p.data -= ...` changes the parameter itself.",
    ),
    "stale-loss": (
        "ran the forward pass only once",
        "Every step uses the gradient from the starting point. A graph records the values it was "
        "built from, so compute the loss afresh inside the loop.",
    ),
    "softmax-twice": (
        "applied softmax twice",
        "`cross_entropy` applies softmax itself. Give it the raw scores, not probabilities.",
    ),
    "relu-half-ignored": (
        "forgot that ReLU blocks half",
        "That would be right with no activation. But ReLU blocks half of the terms, so the "
        "gradient would still shrink by √2 in every layer.",
    ),
    # Gradient checks and NaNs
    "absolute-error": (
        "judged by absolute error",
        "You judge by the size of the difference. Large slopes then raise false alarms, and wrong "
        "small ones slip through. Ask how many digits agree.",
    ),
    "corner-blamed": (
        "blamed the rule at a corner",
        "At a corner there is no one true slope. Nudging both ways averages the two sides, while "
        "a rule picks one of them.",
    ),
    "dy-untested": (
        "tested only with dy = 1",
        "A rule that leaves out `dy` gets past your checker, since multiplying by 1 changes "
        "nothing. Test with other values of `dy`.",
    ),
    "one-sign-tested": (
        "tested inputs of only one sign",
        "A rule that is wrong on one side of zero gets past your checker. Test with both positive "
        "and negative `x`.",
    ),
    "nan-unnoticed": (
        "let a NaN pass a check",
        "A rule that gives NaN gets past your checker. Every comparison with NaN is False, so ask "
        "whether the numbers are close, not whether they are far apart.",
    ),
    "too-strict": (
        "rejected right rules",
        "Your checker rejects every rule, even the right ones. Nudging is never exact, so `==` "
        "cannot work: use `np.allclose`.",
    ),
    "guard-changes-value": (
        "changed a value to avoid a NaN",
        "The NaN has gone, but the function no longer has the right value there.",
    ),
    # Second derivatives and forward mode
    "slope-of-slope-misread": (
        "misread the second derivative",
        "The second derivative is not the slope squared, nor the slope taken at the slope. Apply "
        "`mg.grad` twice to the function, and then call the result.",
    ),
    "graph-cut": (
        "cut a rule off from the graph",
        "The first derivative is right, but part of the rule is a constant to minigrad, so the "
        "second misses a path. `dy` and what was saved both depend on `x`: detach neither.",
    ),
    "tangents-multiplied": (
        "multiplied two tangents",
        "The slope of a product is not the product of the slopes. Each input moves the result by "
        "its own tangent times the other's value, and the two effects add.",
    ),
    "tangent-ignored": (
        "left out a tangent",
        "You give the local slope alone. Multiply it by the tangent that came in, as a rule "
        "multiplies by `dy`.",
    ),
    "modes-swapped": (
        "mixed up forward and backward mode",
        "You have the modes the wrong way round. A forward pass starts from one input, and a "
        "backward pass from one output.",
    ),
    # Speed
    "ops-miscounted": (
        "miscounted the ops in a line",
        "One line is not one pass. NumPy finishes each op on the whole array before it starts the "
        "next.",
    ),
    "not-compiled": (
        "did not compile the code",
        "The numbers are right, but this is still plain Python. Put `@numba.njit` on the line "
        "above `def`.",
    ),
    "not-compilable": (
        "used what numba cannot compile",
        "numba cannot compile this. It knows `math.sqrt` and `np.sqrt`, but not minigrad's ops or "
        "your own plain Python functions. Call it in a new cell to read numba's complaint.",
    ),
    "input-overwritten": (
        "wrote into an input",
        "The result is right, but you wrote it into `dy`, which another rule may still need. `dx "
        "= dy` makes no copy: start from `np.empty_like(x)`.",
    ),
    "dead-code-kept": (
        "kept work that nothing reads",
        "That is what runs without `jit`. But the backward pass never reads the loss, only what "
        "the rules saved. Which values are those?",
    ),
    "traced-every-step": (
        "traced again at every step",
        "The result is right, but you call `mg.jit` inside the loop, so every step pays for a new "
        "trace. Jit once, and pass what changes as an argument.",
    ),
}


@dataclass(frozen=True)
class Mistake:
    """A known wrong answer, and what to tell a learner whose answer behaves just like it.

    `message` and `title` default to the catalogue's for that id. A title completes the sentence
    "14 of 60 students …".
    """

    id: str
    answer: Any
    message: str | None = None
    title: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.id, str) or not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", self.id):
            raise ValueError(f"A mistake's id looks like 'sign-lost', but got {self.id!r}.")
        title, message = CATALOGUE.get(self.id, (f"made the mistake {self.id}", None))
        if not (self.message or message):
            raise ValueError(
                f"{self.id!r} is not one of minigrad's own mistakes, so it needs a message: "
                f"Mistake({self.id!r}, answer, 'What went wrong.')"
            )
        object.__setattr__(self, "message", self.message or message)
        object.__setattr__(self, "title", self.title or title)
