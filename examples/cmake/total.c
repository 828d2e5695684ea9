int total(const int *scores, int count) {
    int sum = 0;
    for (int index = 0; index < count; index++)
        sum += scores[index];
    return sum;
}
