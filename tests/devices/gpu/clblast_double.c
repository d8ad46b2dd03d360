#include "tests/devices/gpu/clblast_double.h"

int (*clblast_double_product)(void);

/* These ignore their arguments, and so do not declare them. */
int CLBlastSgemm(void);
int CLBlastDgemm(void);

int CLBlastSgemm(void) { return clblast_double_product(); }
int CLBlastDgemm(void) { return clblast_double_product(); }
