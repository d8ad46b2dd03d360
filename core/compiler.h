/* What the library asks of the compiler beyond C11. */
#ifndef OPYARD_CORE_COMPILER_H
#define OPYARD_CORE_COMPILER_H

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define COLD __attribute__((cold, noinline))
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define UNUSED __attribute__((unused))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Reached without a call, at the price of space that every dlopen'ed library shares: keep the total
 * to a few hundred bytes, and put anything larger behind a pointer. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum { CACHE_LINE = 64 }; /* bytes */

#endif
