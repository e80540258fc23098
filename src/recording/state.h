/* The inside of a recording, for the files of this folder alone. */
#pragma once

#include "recording/query.h"

#include <pthread.h>
#include <sqlite3.h>
#include <stdint.h>

struct recording {
    struct query_function functions[4];
    sqlite3 *database;
    struct {
        const char *key; /* the address of the SQL, not its text */
        sqlite3_stmt *value;
    } * statements;
    char *path;        /* NULL if it has no file */
    char *failure;     /* the first one */
    pthread_t builder; /* of the schema */
    bool writable, on_disk, has_builder;
    int64_t zero_ns, interval_id, interval_start_ns;
};

/* Comes before any use of the database or of the failure. */
void recording_await_schema(struct recording *recording);
/* Keeps the database's last error, unless there is an earlier one. */
void recording_keep_failure(struct recording *recording);
void recording_forget_statements(struct recording *recording);
/* Commits, moves the recording to its file if it is not there yet, and begins the next transaction. */
bool recording_commit(struct recording *recording);
