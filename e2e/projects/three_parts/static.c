char table[8];

void in_static_library(int overflow) {
    table[7 + overflow] = 1;
}
