/* From the linker's names to the programmer's. */
#pragma once

/* A C++ or Rust name spelled out, without Rust's hash; NULL for any other, or one too long to be real. */
char *demangle(const char *name);
/* The function that a symbol stands for: demangled, with no version and no suffix such as ".cold". */
char *demangle_symbol(const char *symbol);
