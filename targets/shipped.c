/* The shipped targets, by name. */
#include "registry/target.h"
#include "targets/embed.h"

#ifdef OPYARD_KEEPS_SOME_OPS

/* They would be most of a library that is meant to be small. */
const shipped_target shipped_targets[] = {{0}};

#else

EMBED(target_cpu, "tensorflow-cpu.target", "");
EMBED(target_cuda, "tensorflow-cuda.target", "");

const shipped_target shipped_targets[] = {
    {"tensorflow-cpu", target_cpu_start, target_cpu_end},
    {"tensorflow-cuda", target_cuda_start, target_cuda_end},
    {0},
};

#endif
