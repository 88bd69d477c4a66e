"""`python -m minigrad`, for when the `minigrad` command is not on PATH."""

from minigrad.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
