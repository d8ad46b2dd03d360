/* A TEST DOUBLE of CLBlast, which is never installed. Its products queue nothing. */
#ifndef OPYARD_TESTS_DEVICES_GPU_CLBLAST_DOUBLE_H
#define OPYARD_TESTS_DEVICES_GPU_CLBLAST_DOUBLE_H

/* Gives the result of each product. */
extern int (*clblast_double_product)(void);

#endif
