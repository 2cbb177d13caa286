"""Which build is running."""

from importlib.util import find_spec


def is_native() -> bool:
    """Whether the compile path is the one that mypyc compiled."""
    spec = find_spec("tepui.compiler")
    return spec is not None and not str(spec.origin).endswith(".py")


def describe_build() -> str:
    return "mypyc build" if is_native() else "plain Python build"
