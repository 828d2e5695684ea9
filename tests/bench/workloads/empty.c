/* Leaves only a checker's start-up and exit to measure. */
int main(void) {
    return 0;
}
