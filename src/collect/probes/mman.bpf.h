/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The flags of mmap and mremap, which x86-64 and arm64 have in common. */
#pragma once

enum { PROT_WRITE = 2, PROT_EXEC = 4 };
enum { MAP_SHARED = 1, MAP_FIXED = 0x10, MAP_ANONYMOUS = 0x20, MAP_GROWSDOWN = 0x100 };
enum { MAP_STACK = 0x20000, MAP_HUGETLB = 0x40000, MREMAP_DONTUNMAP = 4 };
