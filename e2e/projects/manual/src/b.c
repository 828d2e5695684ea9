int worker(int number) { return number + 1; }
