#include "core/status.h"

#include <errno.h>
#include <string.h>

#include "core/pool.h"

typedef struct status_payload {
  struct status_payload *next;
  const char *value; /* follows the key */
  char key[];
} status_payload;

static void drop_payloads(TF_Status *status) {
  while (status->payloads) {
    status_payload *first = status->payloads;
    status->payloads = first->next;
    mem_free(first);
  }
}

text *status_begin(TF_Status *status, TF_Code code) {
  if (!status) return NULL;
  status->code = code;
  drop_payloads(status);
  text_clear(&status->message);
  return &status->message;
}

void status_format(TF_Status *status, TF_Code code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  text_vformat(status_begin(status, code), format, arguments);
  va_end(arguments);
}

void status_prefix(TF_Status *status, const char *format, ...) {
  if (!status) return;
  text longer = {0};
  va_list arguments;
  va_start(arguments, format);
  text_vformat(&longer, format, arguments);
  va_end(arguments);
  text_add(&longer, text_string(&status->message));
  /* `failed` tells those who keep the message that a part of it is missing. */
  status->message.failed |= longer.failed;
  if (longer.failed) {
    text_destroy(&longer);
    return;
  }
  longer.failed = status->message.failed;
  text_destroy(&status->message);
  status->message = longer;
}

TF_Code status_copy(TF_Status *to, const TF_Status *from) {
  if (from->code == TF_OK) return status_clear(to);
  if (to == from) return from->code;
  text_add(status_begin(to, from->code), TF_Message(from));
  for (const status_payload *payload = from->payloads; payload; payload = payload->next)
    TF_SetPayload(to, payload->key, payload->value);
  return from->code;
}

void status_free_contents(TF_Status *status) {
  drop_payloads(status);
  text_destroy(&status->message);
}

TF_Status *TF_NewStatus(void) {
  TF_Status *status = pool_take(sizeof *status);
  if (status) *status = (TF_Status){0};
  return status;
}

void TF_DeleteStatus(TF_Status *status) {
  if (!status) return;
  status_destroy(status);
  pool_give(status, sizeof *status);
}

void TF_SetStatus(TF_Status *status, TF_Code code, const char *message) {
  if (!status || code == TF_OK) {
    status_clear(status);
    return;
  }
  /* Built aside, because `message` may be this status's own. */
  TF_Status fresh = {.code = code};
  text_add(&fresh.message, message ? message : "");
  status_destroy(status);
  *status = fresh;
}

static TF_Code code_of_errno(int error_code) {
  static const struct {
    TF_Code code;
    int errors[14];
  } rows[] = {
      {TF_INVALID_ARGUMENT,
       {EINVAL, ENAMETOOLONG, E2BIG, EDESTADDRREQ, EDOM, EFAULT, EILSEQ, ENOPROTOOPT, ENOSTR,
        ENOTSOCK, ENOTTY, EPROTOTYPE, ESPIPE}},
      {TF_DEADLINE_EXCEEDED, {ETIMEDOUT, ETIME}},
      {TF_NOT_FOUND, {ENODEV, ENOENT, ENXIO, ESRCH}},
      {TF_ALREADY_EXISTS, {EEXIST, EADDRNOTAVAIL, EALREADY}},
      {TF_PERMISSION_DENIED, {EPERM, EACCES, EROFS}},
      {TF_FAILED_PRECONDITION,
       {ENOTEMPTY, EISDIR, ENOTDIR, EADDRINUSE, EBADF, EBUSY, ECHILD, EISCONN, ENOTBLK, ENOTCONN,
        EPIPE, ESHUTDOWN, ETXTBSY}},
      {TF_RESOURCE_EXHAUSTED,
       {ENOSPC, EDQUOT, EMFILE, EMLINK, ENFILE, ENOBUFS, ENODATA, ENOMEM, ENOSR, EUSERS}},
      {TF_OUT_OF_RANGE, {EFBIG, EOVERFLOW, ERANGE}},
      {TF_UNIMPLEMENTED,
       {ENOSYS, ENOTSUP, EAFNOSUPPORT, EPFNOSUPPORT, EPROTONOSUPPORT, ESOCKTNOSUPPORT, EXDEV}},
      {TF_UNAVAILABLE,
       {EAGAIN, ECONNREFUSED, ECONNABORTED, ECONNRESET, EINTR, EHOSTDOWN, EHOSTUNREACH, ENETDOWN,
        ENETRESET, ENETUNREACH, ENOLCK, ENOLINK, ENONET}},
      {TF_ABORTED, {EDEADLK, ESTALE}},
      {TF_CANCELLED, {ECANCELED}},
  };
  for (size_t row = 0; row < COUNT_OF(rows); row++)
    for (const int *error = rows[row].errors; *error; error++)
      if (*error == error_code) return rows[row].code;
  return TF_UNKNOWN;
}

COLD void TF_SetStatusFromIOError(TF_Status *status, int error_code, const char *context) {
  TF_SetStatus(status, error_code ? code_of_errno(error_code) : TF_OK, context);
  char reason[128];
  if (error_code)
    text_format(status_text(status), "; %s", strerror_r(error_code, reason, sizeof reason));
}

TF_Code status_of_file_error(TF_Status *status, int error, const char *action,
                             const char *quoted_path) {
  TF_SetStatusFromIOError(status, error, quoted_path);
  status_prefix(status, "%s ", action);
  return code_of_errno(error);
}

COLD void TF_SetPayload(TF_Status *status, const char *key, const char *value) {
  if (!status || status->code == TF_OK || !key || !value) return;
  size_t key_size = strlen(key) + 1, value_size = strlen(value) + 1;
  status_payload *payload = mem_alloc(sizeof *payload + key_size + value_size);
  if (!payload) return;
  memcpy(payload->key, key, key_size);
  payload->value = memcpy(payload->key + key_size, value, value_size);

  status_payload **link = &status->payloads;
  while (*link && strcmp((*link)->key, key) != 0) link = &(*link)->next;
  payload->next = *link ? (*link)->next : NULL;
  mem_free(*link);
  *link = payload;
}

void TF_ForEachPayload(const TF_Status *status, TF_PayloadVisitor visitor, void *capture) {
  if (!status || status->code == TF_OK || !visitor) return;
  for (const status_payload *payload = status->payloads; payload; payload = payload->next)
    visitor(payload->key, payload->value, capture);
}

TF_Code TF_GetCode(const TF_Status *status) { return status ? status->code : TF_INVALID_ARGUMENT; }

const char *TF_Message(const TF_Status *status) {
  if (!status) return "the status is NULL";
  if (status->code == TF_OK) return "";
  if (status->message.failed && !status->message.length) return "(no memory for the message)";
  return text_string(&status->message);
}
