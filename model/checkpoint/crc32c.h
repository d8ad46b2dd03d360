/* CRC-32C, the checksum of everything in a checkpoint. */
#ifndef OPYARD_MODEL_CHECKPOINT_CRC32C_H
#define OPYARD_MODEL_CHECKPOINT_CRC32C_H

#include <stddef.h>
#include <stdint.h>

/* The checksum of some bytes, whose own is `crc`, followed by these. That of no bytes is 0. */
uint32_t crc32c_extend(uint32_t crc, const void *bytes, size_t length);
/* The same without the processor's instruction for it. */
uint32_t crc32c_extend_portably(uint32_t crc, const void *bytes, size_t length);

/* The form in which files hold a checksum. */
static inline uint32_t crc32c_mask(uint32_t crc) { return (crc >> 15 | crc << 17) + 0xa282ead8U; }

#endif
