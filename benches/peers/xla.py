"""JAX's jitted sort with 32-bit indices, and its top-k."""

import os

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax  # noqa: E402 (it reads the setting above)

jax.config.update("jax_enable_x64", True)


def bench(w, rotation):
    """The inputs, the call and the sync, or None for a workload that JAX has no call for."""
    dim = w.dim % len(w.shape)
    call = {
        "sort": lambda x: jax.lax.sort_key_val(x, jax.lax.broadcasted_iota("int32", x.shape, dim), dim),
        "topk": lambda x: jax.lax.top_k(x, w.k, axis=dim),
    }.get(w.op)
    if call is None:
        return None
    arrays = [[jax.dlpack.from_dlpack(tensor) for tensor in inputs] for inputs in rotation]
    return arrays, jax.jit(call), jax.block_until_ready
