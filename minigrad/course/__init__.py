"""Exercises whose checks name the learner's mistake, and the lessons that are built from them."""

from minigrad.course.binder import binder_notice
from minigrad.course.drills import practice
from minigrad.course.exercise import Exercise
from minigrad.course.functions import FunctionExercise
from minigrad.course.mistakes import Mistake
from minigrad.course.observing import observe
from minigrad.course.rules import RuleExercise, check_gradient
from minigrad.course.sitting import lesson
from minigrad.course.values import ValueExercise
from minigrad.course.verdict import Verdict
from minigrad.course.walk_nodes import Node, graph
from minigrad.course.walk_replay import replay
from minigrad.course.walks import WalkExercise

__all__ = [
    "Exercise",
    "FunctionExercise",
    "Mistake",
    "Node",
    "RuleExercise",
    "ValueExercise",
    "Verdict",
    "WalkExercise",
    "binder_notice",
    "check_gradient",
    "graph",
    "lesson",
    "observe",
    "practice",
    "replay",
]
