#include "pg/util/scan.h"

#include "executor/spi.h"
#include "tcop/dest.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "pg/util/progress.h"
#include "pg/util/query.h"

#define ROWS_BETWEEN_REPORTS 256

typedef struct RowReceiver {
    DestReceiver base;
    RowConsumer consume;
    void *context;
    MemoryContext memory;
    uint64 rows;
    bool keeps_snapshot;
    const List *stored;
} RowReceiver;

static bool receive_row(TupleTableSlot *slot, DestReceiver *self)
{
    RowReceiver *receiver = (RowReceiver *)self;
    /* The fraction stands still, since its steps would give away the exact number of rows. */
    if (++receiver->rows % ROWS_BETWEEN_REPORTS == 0)
        repeat_progress();
    slot_getallattrs(slot);
    MemoryContext executor_memory = MemoryContextSwitchTo(receiver->memory);
    receiver->consume(receiver->context, slot->tts_values, slot->tts_isnull);
    MemoryContextSwitchTo(executor_memory);
    return true;
}

static void start_receiving(DestReceiver *self, int operation, TupleDesc description)
{
}

static void stop_receiving(DestReceiver *self)
{
}

static void execute_into(const char *sql, RowReceiver *receiver)
{
    int level = NewGUCNestLevel();
    /* Either would send an error to the log before it could be stripped. */
    pin_setting("max_parallel_workers_per_gather", "0");
    pin_setting("exit_on_error", "off");
    /* Compiling cannot be cancelled, and costs more than it saves on a plain scan. */
    pin_setting("jit", "off");
    SPI_connect();
    ListCell *relation;
    foreach(relation, receiver->stored)
        SPI_register_relation(lfirst(relation));
    int status = SPI_execute_extended(
        sql, &(SPIExecuteOptions){.read_only = receiver->keeps_snapshot, .dest = &receiver->base});
    if (status < 0)
        elog(ERROR, "scan failed: %s", SPI_result_code_string(status));
    SPI_finish();
    AtEOXact_GUC(false, level);
}

/* The SQLSTATE cannot tell: a function in a view may raise any, with any text. */
static bool is_interrupt(const ErrorData *error)
{
    return error->funcname && strcmp(error->funcname, "ProcessInterrupts") == 0;
}

/* The message id is the format string, before any value was put into it. */
static char *message_without_values(const ErrorData *error)
{
    StringInfo message = makeStringInfo();
    for (const char *next = error->message_id ? error->message_id : "%s"; *next; next++) {
        if (*next != '%' || *++next == '%') {
            appendStringInfoChar(message, *next);
            continue;
        }
        appendStringInfoString(message, "...");
        next += strspn(next, "0123456789.*$+-#hlz");
        if (!*next)
            break;
    }
    return message->data;
}

static void raise_without_values(const ErrorData *error)
{
    FlushErrorState();
    ereport(ERROR, errcode(error->sqlerrcode),
            is_interrupt(error)
                ? errmsg_internal("%s", error->message)
                : (errmsg("could not read the source"),
                   errdetail("The cause, with its values left out: %s (SQLSTATE %s)",
                             message_without_values(error), unpack_sql_state(error->sqlerrcode)),
                   errhint("Select from the source yourself to see the whole error.")));
}

static RowReceiver new_receiver(RowConsumer consume, void *context, bool keeps_snapshot)
{
    return (RowReceiver){
        .base = {receive_row, start_receiving, stop_receiving, stop_receiving, DestNone},
        .consume = consume,
        .context = context,
        .memory = CurrentMemoryContext,
        .keeps_snapshot = keeps_snapshot,
    };
}

static void scan(const char *sql, RowConsumer consume, void *context, bool keeps_snapshot)
{
    RowReceiver receiver = new_receiver(consume, context, keeps_snapshot);
    PG_TRY();
    {
        execute_into(sql, &receiver);
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(receiver.memory);
        raise_without_values(CopyErrorData());
    }
    PG_END_TRY();
}

void scan_query(const char *sql, RowConsumer consume, void *context)
{
    scan(sql, consume, context, false);
}

void scan_snapshot(const char *sql, RowConsumer consume, void *context)
{
    scan(sql, consume, context, true);
}

void scan_public(const char *sql, const List *stored, RowConsumer consume, void *context)
{
    RowReceiver receiver = new_receiver(consume, context, ActiveSnapshotSet());
    receiver.stored = stored;
    execute_into(sql, &receiver);
}
