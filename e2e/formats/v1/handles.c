void *pool_take(void);
int pool_open(void **handle);
void pool_give(void *handle);
void pool_show(void *handle);
void pool_fill(char *buffer, int size);
void pool_name(char *buffer, const char *name);

void loses(void) {
    void *handle = pool_take();
    pool_show(handle);
}

void gives_twice(void) {
    void *handle;
    if (pool_open(&handle) != 0)
        return;
    pool_give(handle);
    pool_give(handle);
}

void overfills(void) {
    char buffer[4];
    pool_fill(buffer, 8);
}

void misnames(void) {
    char buffer[4];
    pool_name(buffer, "overlong");
}
