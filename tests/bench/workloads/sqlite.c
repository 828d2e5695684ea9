/* SQLite: B-trees, sorting and a bytecode engine, on a database in memory. */
#include "driver.h"
#include "sqlite3.h"

static const char script[] =
    "CREATE TABLE item(id INTEGER PRIMARY KEY, kind INTEGER, name TEXT, price REAL);"
    "WITH RECURSIVE series(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM series WHERE i < 200000)"
    "  INSERT INTO item"
    "  SELECT i, (i * 7919) % 10007, 'name' || ((i * 104729) % 50021), i * 0.25 FROM series;"
    "CREATE INDEX by_kind ON item(kind);"
    "CREATE INDEX by_name ON item(name);"

    "SELECT count(*), sum(total), max(total)"
    "  FROM (SELECT kind, sum(price) AS total FROM item GROUP BY kind);"
    "SELECT count(*), sum(b.id) FROM item a JOIN item b ON a.name = b.name WHERE a.id < 60000;"

    "UPDATE item SET price = price + 1, name = name || 'x' WHERE kind % 3 = 0;"
    "SELECT count(*), sum(length(name)) FROM item WHERE name LIKE '%12%';"

    "DELETE FROM item WHERE id % 5 = 0;"
    "SELECT count(*), sum(price) FROM item;";

static int print_row(void *context, int columns, char **values, char **names) {
    (void)context;
    for (int i = 0; i < columns; i++)
        printf("%s=%s%c", names[i], values[i] ? values[i] : "NULL", i + 1 < columns ? ' ' : '\n');
    return 0;
}

int main(void) {
    sqlite3 *database;
    REQUIRE(sqlite3_open(":memory:", &database) == SQLITE_OK);
    int failed = sqlite3_exec(database, script, print_row, NULL, NULL) != SQLITE_OK;
    if (failed)
        fprintf(stderr, "sqlite: %s\n", sqlite3_errmsg(database));
    REQUIRE(sqlite3_close(database) == SQLITE_OK);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
