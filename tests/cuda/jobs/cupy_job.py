"""Iterates on an array of integers, which is exact, and prints the result and its pool's size."""

import json

import cupy
import numpy

host = numpy.arange(1 << 20, dtype=numpy.int64)
values = cupy.asarray(host)
for _ in range(20):
    values = (values * 3 + values[::-1]) % 1009
result = int(values.get().sum())
held_bytes = cupy.get_default_memory_pool().total_bytes()
print(json.dumps({"result": result, "held_bytes": held_bytes, "sent_bytes": host.nbytes}))
