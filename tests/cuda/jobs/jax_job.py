"""Iterates on a matrix of integers, which is exact, and prints the result and the memory that it took."""

import json

import jax
import numpy

[device, *_] = jax.devices("gpu")
host = (numpy.arange(1 << 20, dtype=numpy.int32) % 7).reshape(1024, 1024)
matrix = jax.device_put(host, device)
step = jax.jit(lambda value: (value * 3 + value.T + value.sum(axis=0)) % 11)
for _ in range(20):
    matrix = step(matrix)
held_bytes = device.memory_stats()["peak_bytes_in_use"]
print(json.dumps({"result": int(matrix.sum()), "held_bytes": held_bytes, "sent_bytes": host.nbytes}))
