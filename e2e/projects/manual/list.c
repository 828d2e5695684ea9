int first(const char *items) { return items[0]; }
