// Any input that is not empty is read one byte past its end.
extern "C" int LLVMFuzzerTestOneInput(const volatile unsigned char *data, unsigned long size) {
    return size ? data[size] & 0 : 0;
}
