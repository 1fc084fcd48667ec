"""A simulated software tracker, for `demo` and `simulate`. The applications are real; all use of them is made up."""
