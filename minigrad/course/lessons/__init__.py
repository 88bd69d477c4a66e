"""The exercises of each lesson, as `EXERCISES` in a module a lesson. They include the answers."""
