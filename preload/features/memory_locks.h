/* mlockall, as it would go without the tracer's mappings. */
#pragma once

/* `lock_all` is the real one; the result and errno are as its own. */
int memory_locks_lock_all(int (*lock_all)(int flags), int flags);
