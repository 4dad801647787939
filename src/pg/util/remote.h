/* Finding out what foreign servers would refuse, without reading a row from them. */
#pragma once

/*
 * Asks for no rows from each foreign table that a SELECT would scan, with the same columns and user
 * mapping. LIMIT 0 on the query itself does not reach those under partitions, unions or sorts.
 */
void check_foreign_scans(const char *sql);
