/* protobuf's text format, read by descriptor. */
#ifndef OPYARD_PROTO_TEXT_FORMAT_H
#define OPYARD_PROTO_TEXT_FORMAT_H

#include "core/text.h"
#include "proto/codec.h"

/* Appends the wire form of a message in text form to `wire`, ready for proto_decode. A field
 * that the descriptor lacks is an error, and so are two values for one key of a map. Errors:
 * TF_INVALID_ARGUMENT, with line and column; TF_RESOURCE_EXHAUSTED. */
TF_Code proto_text_to_wire(const ProtobufCMessageDescriptor *descriptor, const char *source,
                           size_t length, text *wire, TF_Status *status);

/* Judges a nested message that has just been read, in its wire form. */
typedef TF_Code (*proto_text_check)(const ProtobufCMessageDescriptor *type, proto_reader message,
                                    TF_Status *status);

/* Like proto_text_to_wire. An error of `check` gets the line and column of its message. */
TF_Code proto_text_to_checked_wire(const ProtobufCMessageDescriptor *descriptor,
                                   proto_text_check check, const char *source, size_t length,
                                   text *wire, TF_Status *status);

#endif
