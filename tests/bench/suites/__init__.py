"""Each module is a suite, found by its name, with a function `run(bench)`."""
