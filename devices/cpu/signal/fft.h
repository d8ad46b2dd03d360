/* The CPU's loops for Fourier transforms. */
#ifndef OPYARD_DEVICES_CPU_SIGNAL_FFT_H
#define OPYARD_DEVICES_CPU_SIGNAL_FFT_H

#include "ops/signal/engines.h"

extern const signal_engines cpu_signal_engines;

#endif
