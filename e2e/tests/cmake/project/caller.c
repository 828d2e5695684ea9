int checked_main(int count, char **arguments);

int main(int count, char **arguments) { return checked_main(count, arguments); }
