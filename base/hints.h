/* What the compiler cannot know of the paths that every event takes. */
#pragma once

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define USUALLY(condition) __builtin_expect(!!(condition), 1)
#define RARELY(condition) __builtin_expect(!!(condition), 0)
