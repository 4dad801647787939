/* base/host.h on PostgreSQL: memory contexts and resource owners do the cleaning up. */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/buffile.h"
#include "storage/shmem.h"

#include "base/host.h"

static const int SQLSTATE_OF_FAULT[] = {
    [FAULT_INVALID_ARGUMENT] = ERRCODE_INVALID_PARAMETER_VALUE,
    [FAULT_LIMIT_EXCEEDED] = ERRCODE_PROGRAM_LIMIT_EXCEEDED,
    [FAULT_DAMAGED_MODEL] = ERRCODE_INVALID_BINARY_REPRESENTATION,
    [FAULT_MISSING_LIBRARY] = ERRCODE_UNDEFINED_FILE,
    [FAULT_OUT_OF_MEMORY] = ERRCODE_OUT_OF_MEMORY,
    [FAULT_INTERNAL] = ERRCODE_INTERNAL_ERROR,
};

void fail(Fault fault, const char *hint, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    message[pg_mbcliplen(message, strlen(message), sizeof message - MAX_MULTIBYTE_CHAR_LEN - 1)] =
        0;
    ereport(ERROR, errcode(SQLSTATE_OF_FAULT[fault]), errmsg("%s", message),
            hint ? errhint("%s", hint) : 0);
}

void *allocate(size_t count, size_t size)
{
    return palloc_extended(mul_size(count, size), MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
}

void *reallocate(void *block, size_t count, size_t size)
{
    size_t bytes = mul_size(count, size);
    return block ? repalloc_huge(block, bytes) : palloc_extended(bytes, MCXT_ALLOC_HUGE);
}

void deallocate(void *block)
{
    if (block)
        pfree(block);
}

void check_cancel(void)
{
    CHECK_FOR_INTERRUPTS();
}

void strong_random(void *bytes, size_t length)
{
    if (!pg_strong_random(bytes, length))
        elog(ERROR, "could not get random bytes from the operating system");
}

Spool *spool_open(void)
{
    return (Spool *)BufFileCreateTemp(false);
}

void spool_write(Spool *spool, const void *bytes, size_t length)
{
    BufFileWrite((BufFile *)spool, (void *)bytes, length);
}

void spool_rewind(Spool *spool)
{
    if (BufFileSeek((BufFile *)spool, 0, 0, SEEK_SET) != 0)
        elog(ERROR, "could not rewind a temporary file");
}

bool spool_read(Spool *spool, void *bytes, size_t length)
{
    return BufFileRead((BufFile *)spool, bytes, length) == length;
}

void spool_close(Spool *spool)
{
    BufFileClose((BufFile *)spool);
}
