"""Steps between the slots of a ring, without the division that a remainder costs."""

from baseline_rt.kernels.jit import subkernel


@subkernel
def earlier(slot: int, age: int, depth: int) -> int:
    """The slot that is `age` before another. The age is at most the ring's depth."""
    return slot - age + (depth if age > slot else 0)


@subkernel
def later(slot: int, depth: int) -> int:
    """The next slot."""
    return slot + 1 if slot + 1 < depth else 0
